//! Finds out at start which cluster and network Berth runs in. The choices are made in [`berth_core::discovery`].

use std::collections::BTreeMap;
use std::error::Error;

use aws_config::imds;
use aws_sdk_ec2::types::{RouteState, RouteTable, VpcCidrBlockStateCode};
use berth_core::discovery::{self, AUTO_SCALING_GROUP_TAG, SECURITY_GROUP_TAG, Subnet};
use berth_core::model::{Known, Network, Pairs, Scheme, SecurityGroupId, SubnetId, tags};
use berth_core::text::with_causes;
use ipnet::Ipv4Net;

use crate::client::{Aws, Metadata};
use crate::failure::Failure;
use crate::shapes::ec2::{filter, pairs};

const WITHOUT_A_GROUP: &str = "Berth keeps the stack's group if its load balancers have it, and else manages one for each; \
    set --security-group to use yours";

/// What the flags say. Whatever is absent or empty is discovered.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub cluster_id: Option<String>,
    pub vpc_id: Option<String>,
    pub subnets: Vec<SubnetId>,
    pub security_groups: Vec<SecurityGroupId>,
    /// Only then is the security group of the cluster's stack looked for.
    pub nodes_mode: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Discovery {
    pub cluster_id: String,
    pub region: String,
    pub network: Network,
}

/// The cluster and its VPC.
#[derive(Clone, Debug)]
pub struct Place {
    pub cluster_id: String,
    pub vpc_id: String,
    vpc_cidrs: Vec<Ipv4Net>,
    /// The tags of the instance that this process runs on, if it was looked up.
    instance: Pairs,
}

#[derive(Clone, Debug, Default)]
pub struct Subnets {
    /// The VPC's. None is marked as public unless `knows_routes`.
    pub all: Vec<Subnet>,
    pub knows_routes: bool,
    public: Known<Vec<SubnetId>>,
    internal: Known<Vec<SubnetId>>,
}

impl Place {
    pub fn network(&self, subnets: &Subnets, security_groups: Vec<SecurityGroupId>) -> Network {
        Network {
            vpc_id: self.vpc_id.clone(),
            vpc_cidrs: self.vpc_cidrs.clone(),
            public_subnets: subnets.public.clone(),
            internal_subnets: subnets.internal.clone(),
            security_groups,
            own_auto_scaling_group: self.instance.get(AUTO_SCALING_GROUP_TAG).cloned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DiscoveryError {
    #[error(
        "cannot get this instance's id from instance metadata: {0}; set --cluster-id and --vpc-id, or let pods \
         reach the metadata (a hop limit of 2)"
    )]
    Metadata(String),
    #[error("cannot look up {sought}: {failure}; {advice}")]
    Call { sought: String, failure: Failure, advice: &'static str },
    #[error("EC2 does not show {sought}; {advice}")]
    Missing { sought: String, advice: &'static str },
    #[error(transparent)]
    Choice(#[from] discovery::Error),
}

type Result<T, E = DiscoveryError> = std::result::Result<T, E>;

/// Something that discovery looks for, and what to do if that fails.
struct Search(String, &'static str);

impl Search {
    fn failed(&self, failure: Failure) -> DiscoveryError {
        DiscoveryError::Call { sought: self.0.clone(), failure, advice: self.1 }
    }

    fn missing(&self) -> DiscoveryError {
        DiscoveryError::Missing { sought: self.0.clone(), advice: self.1 }
    }
}

impl Aws {
    pub async fn discover(&self, hints: &Hints) -> Result<Discovery> {
        let place = self.locate(hints).await?;
        let subnets = self.choose_subnets(&place, hints).await?;
        let network = place.network(&subnets, self.choose_security_groups(&place, hints).await?);
        for subnets in [&network.public_subnets, &network.internal_subnets] {
            if let Known::Unknown(reason) = subnets {
                tracing::warn!("{reason}");
            }
        }
        Ok(Discovery { cluster_id: place.cluster_id, region: self.region().to_owned(), network })
    }

    pub async fn locate(&self, hints: &Hints) -> Result<Place> {
        let (vpc_id, instance) = match (&hints.cluster_id, &hints.vpc_id) {
            (Some(_), Some(vpc_id)) => (vpc_id.clone(), Pairs::new()),
            (_, given) => {
                let (own, tags) = self.own_instance().await?;
                (given.clone().unwrap_or(own), tags)
            }
        };
        let cluster_id = hints.cluster_id.clone().map_or_else(|| discovery::cluster_id(&instance), Ok)?;
        Ok(Place { cluster_id, vpc_cidrs: self.vpc_cidrs(&vpc_id).await?, vpc_id, instance })
    }

    pub async fn choose_subnets(&self, place: &Place, hints: &Hints) -> Result<Subnets> {
        let mut subnets = Subnets { all: self.subnets(&place.vpc_id).await?, ..Subnets::default() };
        if !discovery::needs_no_routes(&subnets.all, &hints.subnets, &place.cluster_id) {
            self.read_routes(place, &mut subnets).await?;
        }
        let choose = |scheme| discovery::subnets(&subnets.all, &hints.subnets, scheme, &place.cluster_id);
        Ok(Subnets { public: choose(Scheme::InternetFacing)?, internal: choose(Scheme::Internal)?, ..subnets })
    }

    /// Marks the subnets that are public, unless that has been done.
    pub async fn read_routes(&self, place: &Place, subnets: &mut Subnets) -> Result<()> {
        if !subnets.knows_routes {
            let tables = self.route_tables(&place.vpc_id).await?;
            subnets.all.iter_mut().for_each(|subnet| subnet.public = is_public(subnet.id.as_str(), &tables));
            subnets.knows_routes = true;
        }
        Ok(())
    }

    async fn own_instance_id(&self) -> Result<String> {
        let failed = |error: &(dyn Error + 'static)| DiscoveryError::Metadata(with_causes(error));
        let client = match &self.metadata {
            Metadata::Disabled => return Err(DiscoveryError::Metadata("it is disabled".to_owned())),
            Metadata::Standard => imds::Client::builder(),
            Metadata::At(url) => imds::Client::builder().endpoint(url).map_err(|error| failed(&*error))?,
        };
        let id = client.build().get("/latest/meta-data/instance-id").await.map_err(|error| failed(&error))?;
        Ok(id.as_ref().trim().to_owned())
    }

    /// The VPC and the tags of the instance that this process runs on.
    async fn own_instance(&self) -> Result<(String, Pairs)> {
        let id = self.own_instance_id().await?;
        let search = Search(
            format!("this instance, {id}, whose tags name the cluster"),
            "check the region and ec2:DescribeInstances, or set --cluster-id and --vpc-id",
        );
        let request = self.sdk.ec2.describe_instances().instance_ids(id);
        let reservations = self.list_confirmed(request, None).await.map_err(|failure| search.failed(failure))?;
        let mut instances = reservations.iter().flat_map(|reservation| reservation.instances());
        let own = instances.find_map(|instance| Some((instance.vpc_id.clone()?, pairs(instance.tags()))));
        own.ok_or_else(|| search.missing())
    }

    async fn vpc_cidrs(&self, vpc_id: &str) -> Result<Vec<Ipv4Net>> {
        let search = Search(format!("the VPC {vpc_id}"), "check --vpc-id, the region and ec2:DescribeVpcs");
        let request = self.sdk.ec2.describe_vpcs().vpc_ids(vpc_id);
        let vpc = self.list_confirmed(request, None).await.map_err(|failure| search.failed(failure))?.pop();
        let vpc = vpc.ok_or_else(|| search.missing())?;
        let associated = vpc.cidr_block_association_set().iter().filter(|block| {
            block.cidr_block_state().and_then(|state| state.state()) == Some(&VpcCidrBlockStateCode::Associated)
        });
        let blocks = associated.filter_map(|block| block.cidr_block()).chain(vpc.cidr_block());
        let mut cidrs: Vec<Ipv4Net> = blocks.filter_map(|block| block.parse().ok()).collect();
        cidrs.sort();
        cidrs.dedup();
        Ok(cidrs)
    }

    async fn route_tables(&self, vpc_id: &str) -> Result<Vec<RouteTable>> {
        let search = Search(
            format!("the route tables of {vpc_id}, which tell public subnets from private ones"),
            "allow ec2:DescribeRouteTables, give subnets both role tags, or set --subnet with one for each zone",
        );
        let request = self.sdk.ec2.describe_route_tables().filters(filter("vpc-id", [vpc_id]));
        self.list_confirmed(request, None).await.map_err(|failure| search.failed(failure))
    }

    /// None is marked as public yet.
    async fn subnets(&self, vpc_id: &str) -> Result<Vec<Subnet>> {
        let search = Search(format!("the subnets of {vpc_id}"), "check --vpc-id and ec2:DescribeSubnets");
        let request = self.sdk.ec2.describe_subnets().filters(filter("vpc-id", [vpc_id]));
        let subnets = self.list_confirmed(request, None).await.map_err(|failure| search.failed(failure))?;
        if subnets.is_empty() {
            return Err(search.missing());
        }
        let subnets = subnets.iter().filter_map(|subnet| {
            let (id, zone) = (subnet.subnet_id()?, subnet.availability_zone()?);
            // An ordinary zone is called after its region, with one letter added.
            let ordinary = zone.strip_prefix(self.region()).is_some_and(|rest| rest.len() == 1);
            Some(Subnet {
                id: id.into(),
                zone: zone.to_owned(),
                at_the_edge: !ordinary || subnet.outpost_arn().is_some_and(|arn| !arn.is_empty()),
                free_addresses: usize::try_from(subnet.available_ip_address_count().unwrap_or(0)).unwrap_or(0),
                public: false,
                tags: pairs(subnet.tags()),
            })
        });
        Ok(subnets.collect())
    }

    pub async fn choose_security_groups(&self, place: &Place, hints: &Hints) -> Result<Vec<SecurityGroupId>> {
        let (vpc_id, sought) = (&place.vpc_id, &discovery::security_group_tags(&place.instance, &place.cluster_id));
        if !hints.security_groups.is_empty() {
            let search = |what: &str| {
                Search(format!("{what} in {vpc_id}"), "check --security-group and ec2:DescribeSecurityGroups")
            };
            let ids = filter("group-id", hints.security_groups.iter().map(SecurityGroupId::as_str));
            let groups = self.security_group_tags(vpc_id, ids, &search("the security groups")).await?;
            return match hints.security_groups.iter().find(|id| !groups.contains_key(*id)) {
                Some(id) => Err(search(&format!("the security group {id}")).missing()),
                None => Ok(groups.into_keys().collect()),
            };
        }
        if !hints.nodes_mode {
            return Ok(Vec::new());
        }
        let spelt: Vec<_> = sought.iter().map(discovery::spell_tags).collect();
        let search = Search(
            format!("a security group tagged {}", spelt.join(", or ")),
            "allow ec2:DescribeSecurityGroups, or set --security-group",
        );
        let candidates = filter("tag-key", [SECURITY_GROUP_TAG.0, tags::APPLICATION.0]);
        let groups = self.security_group_tags(vpc_id, candidates, &search).await?;
        let group = discovery::security_group(sought, &groups)?;
        if group.is_none() {
            tracing::warn!("looked for {} and found none, so {WITHOUT_A_GROUP}", search.0);
        }
        Ok(group.into_iter().collect())
    }

    async fn security_group_tags(
        &self,
        vpc_id: &str,
        only: aws_sdk_ec2::types::Filter,
        search: &Search,
    ) -> Result<BTreeMap<SecurityGroupId, Pairs>> {
        let request = self.sdk.ec2.describe_security_groups().filters(filter("vpc-id", [vpc_id])).filters(only);
        let groups = self.list_confirmed(request, None).await.map_err(|failure| search.failed(failure))?;
        Ok(groups.iter().filter_map(|group| Some((group.group_id()?.into(), pairs(group.tags())))).collect())
    }
}

/// A subnet with no route table of its own has the VPC's main one.
fn is_public(subnet: &str, tables: &[RouteTable]) -> bool {
    let own = tables.iter().find(|table| table.associations().iter().any(|link| link.subnet_id() == Some(subnet)));
    let main = || tables.iter().find(|table| table.associations().iter().any(|link| link.main() == Some(true)));
    own.or_else(main).into_iter().flat_map(RouteTable::routes).any(|route| {
        route.gateway_id().is_some_and(|id| id.starts_with("igw-")) && route.state() != Some(&RouteState::Blackhole)
    })
}
