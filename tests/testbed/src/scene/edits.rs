//! One step in an annotation's life.

use std::fmt::Debug;

use super::{Ingress, Scene};
use crate::eventually;

impl Scene {
    /// Applies the Ingress, waits until `read` finds `wanted` in AWS, and sees a whole sweep pass without a write.
    pub async fn edit<T: Debug + PartialEq<W>, W: Debug>(&self, ingress: &Ingress, read: impl Fn() -> T, wanted: W) {
        ingress.apply(self).await;
        eventually(&format!("AWS holds {wanted:?}"), || async {
            let found = read();
            if found == wanted { Ok(()) } else { Err(found) }
        })
        .await;
        self.assert_converged().await;
        assert_eq!(read(), wanted);
    }
}
