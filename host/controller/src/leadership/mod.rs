//! Which replica writes. The [`Election`] opens the fence, and [`follow`] tells the loops what they are to do.

mod election;

use berth_aws::Account;
use berth_cluster::Watched;
use berth_fence::Fence;
pub use election::Election;
use tokio::sync::watch;

/// The fence is what stops a write. The role spares the loops from trying one, and from acting on an old view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Another replica leads, or may.
    Standby,
    Leading,
    /// It has led, and no other has since. But the Lease is overdue, or is about to be released.
    Paused,
}

/// Keeps the inventory and the role current. The future never ends. With no fence, this replica leads for good.
pub fn follow(
    fence: Option<Fence>,
    account: Account,
    cluster: Watched,
) -> (watch::Receiver<Role>, impl Future<Output = ()>) {
    let leads = fence.as_ref().is_none_or(Fence::is_open);
    let (role, receiver) = watch::channel(if leads { Role::Leading } else { Role::Standby });
    let work = async move {
        let Some(fence) = fence else { return account.watch().await };
        if !leads {
            account.stand_by();
            tokio::select! {
                biased;
                () = fence.until_open() => {}
                () = account.watch() => {}
            }
            // Whatever was read before now may lack the last leader's last writes.
            account.take_over();
            cluster.list_again().await;
        }
        tokio::join!(account.watch(), async {
            loop {
                role.send_replace(Role::Leading);
                fence.until_shut().await;
                role.send_replace(Role::Paused);
                fence.until_open().await;
            }
        });
    };
    (receiver, work)
}
