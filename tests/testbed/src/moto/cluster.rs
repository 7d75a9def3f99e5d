//! Seeds moto with a cluster as Zalando's CloudFormation stacks lay one out.

use anyhow::Context;
use aws_sdk_acm::primitives::Blob;
use aws_sdk_autoscaling::types::Tag as GroupTag;
use aws_sdk_ec2::types::Tag;

use super::Moto;

#[derive(Clone, Debug, Default)]
pub struct MotoCluster {
    pub vpc: String,
    /// In the order of zones a, b and c.
    pub public_subnets: Vec<String>,
    pub private_subnets: Vec<String>,
    /// The one that discovery is to find for the load balancers.
    pub security_group: String,
    pub node_security_group: String,
    pub auto_scaling_group: String,
    pub instances: Vec<String>,
}

impl Moto {
    /// Adds a VPC with three workers. Its stack is called `ID-stack`.
    pub async fn add_cluster(&self, id: &str) -> MotoCluster {
        self.try_add_cluster(id).await.unwrap_or_else(|error| panic!("cannot seed moto: {error:?}"))
    }

    /// Imports a self-signed certificate for these names into ACM, and returns its ARN.
    pub async fn add_certificate(&self, names: &[&str]) -> String {
        self.try_add_certificate(names).await.unwrap_or_else(|error| panic!("cannot seed moto: {error:?}"))
    }

    async fn try_add_certificate(&self, names: &[&str]) -> anyhow::Result<String> {
        let mut params = rcgen::CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>())?;
        params.distinguished_name.push(rcgen::DnType::CommonName, *names.first().context("no name")?);
        let key = rcgen::KeyPair::generate()?;
        let import = self.acm.import_certificate().certificate(Blob::new(params.self_signed(&key)?.pem()));
        import.private_key(Blob::new(key.serialize_pem())).send().await?.certificate_arn.context("no ARN")
    }

    async fn try_add_cluster(&self, id: &str) -> anyhow::Result<MotoCluster> {
        let (stack, cluster_key) = (format!("{id}-stack"), format!("kubernetes.io/cluster/{id}"));
        let owned = (cluster_key.as_str(), "owned");
        let in_stack = ("aws:cloudformation:stack-name", stack.as_str());
        let vpc = self.ec2.create_vpc().cidr_block("10.0.0.0/16").send().await?;
        let vpc = vpc.vpc.and_then(|vpc| vpc.vpc_id).context("no VPC")?;

        let mut cluster = MotoCluster { auto_scaling_group: format!("{id}-workers"), ..MotoCluster::default() };
        for (index, zone) in ["a", "b", "c"].into_iter().enumerate() {
            let (public, private) = (("kubernetes.io/role/elb", "1"), ("kubernetes.io/role/internal-elb", "1"));
            cluster.public_subnets.push(self.add_subnet(&vpc, zone, index, &[owned, public]).await?);
            cluster.private_subnets.push(self.add_subnet(&vpc, zone, index + 3, &[owned, private]).await?);
        }
        self.route_to_internet(&vpc, &cluster.public_subnets).await?;

        let role = ("aws:cloudformation:logical-id", "IngressLoadBalancerSecurityGroup");
        let tags = [role, in_stack, ("Name", &stack)];
        cluster.security_group = self.add_security_group(&vpc, &format!("{id}-ingress"), &tags).await?;
        cluster.node_security_group = self.add_security_group(&vpc, &format!("{id}-nodes"), &[owned]).await?;

        let name = format!("{id}-worker");
        cluster.instances = self.add_workers(&cluster, &[owned, in_stack, ("ClusterID", id), ("Name", &name)]).await?;
        Ok(MotoCluster { vpc, ..cluster })
    }

    async fn add_subnet(&self, vpc: &str, zone: &str, index: usize, tags: &[(&str, &str)]) -> anyhow::Result<String> {
        let create = self.ec2.create_subnet().vpc_id(vpc).cidr_block(format!("10.0.{}.0/20", 16 * index));
        let created = create.availability_zone(format!("{}{zone}", Self::REGION)).send().await?;
        self.tagged(created.subnet.and_then(|subnet| subnet.subnet_id), tags).await
    }

    async fn add_security_group(&self, vpc: &str, name: &str, tags: &[(&str, &str)]) -> anyhow::Result<String> {
        let created = self.ec2.create_security_group().vpc_id(vpc).group_name(name).description(name).send().await?;
        self.tagged(created.group_id, tags).await
    }

    async fn tagged(&self, id: Option<String>, tags: &[(&str, &str)]) -> anyhow::Result<String> {
        let id = id.context("moto gave no id")?;
        let tags = tags.iter().map(|&(key, value)| Tag::builder().key(key).value(value).build()).collect();
        self.ec2.create_tags().resources(&id).set_tags(Some(tags)).send().await?;
        Ok(id)
    }

    async fn route_to_internet(&self, vpc: &str, subnets: &[String]) -> anyhow::Result<()> {
        let gateway = self.ec2.create_internet_gateway().send().await?.internet_gateway;
        let gateway = gateway.and_then(|gateway| gateway.internet_gateway_id).context("no gateway")?;
        self.ec2.attach_internet_gateway().internet_gateway_id(&gateway).vpc_id(vpc).send().await?;
        let table = self.ec2.create_route_table().vpc_id(vpc).send().await?.route_table;
        let table = table.and_then(|table| table.route_table_id).context("no route table")?;
        let route = self.ec2.create_route().route_table_id(&table).destination_cidr_block("0.0.0.0/0");
        route.gateway_id(gateway).send().await?;
        for subnet in subnets {
            self.ec2.associate_route_table().route_table_id(&table).subnet_id(subnet).send().await?;
        }
        Ok(())
    }

    async fn add_workers(&self, cluster: &MotoCluster, tags: &[(&str, &str)]) -> anyhow::Result<Vec<String>> {
        let name = &cluster.auto_scaling_group;
        let launch = self.autoscaling.create_launch_configuration().launch_configuration_name(name);
        let launch = launch.image_id("ami-12345678").instance_type("m5.large");
        launch.security_groups(&cluster.node_security_group).send().await?;

        let tag = |&(key, value): &(&str, &str)| GroupTag::builder().key(key).value(value).propagate_at_launch(true);
        let group = self.autoscaling.create_auto_scaling_group().auto_scaling_group_name(name);
        let group = group.launch_configuration_name(name).min_size(3).max_size(10).desired_capacity(3);
        let group = group.vpc_zone_identifier(cluster.private_subnets.join(",")).health_check_type("EC2");
        group.set_tags(Some(tags.iter().map(|pair| tag(pair).build()).collect())).send().await?;

        let groups = self.autoscaling.describe_auto_scaling_groups().auto_scaling_group_names(name).send().await?;
        let instances = groups.auto_scaling_groups().iter().flat_map(|group| group.instances());
        Ok(instances.filter_map(|instance| instance.instance_id.clone()).collect())
    }
}
