//! Reads lists. A page can come back empty or short with no error, so one listing does not prove that a thing is gone.

use std::collections::BTreeSet;

use super::{Aws, Listing};
use crate::failure::{Failure, Result};

/// What a list held, as [`Listing::id`] names it.
pub(crate) type Ids = BTreeSet<String>;

impl Aws {
    /// Every page, or a failure.
    pub(crate) async fn list<R: Listing>(&self, request: R) -> Result<Vec<R::Item>> {
        let (mut items, mut token) = (Vec::new(), None);
        loop {
            let (mut page, mut next) = self.page(&request, &token).await?;
            // The page before promised more. Some services do end like this, so it is no failure.
            if token.is_some() && page.is_empty() && next.is_none() {
                (page, next) = self.page(&request, &token).await?;
            }
            items.extend(page);
            match next {
                None => return Ok(items),
                next if next == token => return Err(Failure::incomplete(R::CALL, "a new page token")),
                next => token = next,
            }
        }
    }

    /// Lists a second time unless all that is `known` is shown, and then gives what either listing shows.
    /// With nothing to go by, it always lists twice.
    pub(crate) async fn list_confirmed<R: Listing>(&self, request: R, known: Option<&Ids>) -> Result<Vec<R::Item>> {
        let first = self.list(request.clone()).await?;
        if known.is_some_and(|known| known.is_subset(&R::ids(&first))) {
            return Ok(first);
        }
        let mut second = self.list(request).await?;
        let shown = R::ids(&second);
        second.extend(first.into_iter().filter(|item| R::id(item).is_some_and(|id| !shown.contains(id))));
        Ok(second)
    }

    async fn page<R: Listing>(&self, request: &R, token: &Option<String>) -> Result<(Vec<R::Item>, Option<String>)> {
        let (items, next) = R::page(self.send(request.clone().resume(token.clone())).await?);
        Ok((items, next.filter(|next| !next.is_empty())))
    }
}
