//! Makes load balancer names that AWS accepts, from any text.

use sha1::{Digest, Sha1};

use crate::{Context, NameRequest, keys};

const HASH_LENGTH: usize = 7;
const RESERVED: &str = "internal";
/// Stands in for a prefix of which nothing legal is left.
const FALLBACK: &str = "berth";

/// The name that the members ask for, if they do. Once that proves taken, as much of its start as fits and a hash.
pub fn requested(request: &NameRequest) -> Option<String> {
    let name = request.requested_name()?;
    let is_free = request.attempt == 0 && is_legal(name, request.max_length);
    Some(if is_free { name.to_owned() } else { starting_with(name, request) })
}

/// The cluster id and a hash of the group's certificate. A named group, a claim that is alone and a group without
/// certificates have their key hashed.
pub fn by_certificate(context: &Context, request: &NameRequest) -> String {
    let key = &request.group.key;
    let is_alone = matches!(&request.group.members[..], [only] if keys::alone(only) == *key);
    let hash_key = request.certificates.contains(key) || keys::is_named_group(key) || is_alone;
    let subject = request.certificates.first().filter(|_| !hash_key).unwrap_or(key);
    hashed(&context.cluster_id, subject, request)
}

/// As much of the end of `prefix` as fits, and a hash of the group's key.
pub fn by_key(prefix: &str, request: &NameRequest) -> String {
    hashed(prefix, &request.group.key, request)
}

/// As much of the start of `prefix` as fits, and a hash of the group's key.
pub fn starting_with(prefix: &str, request: &NameRequest) -> String {
    let mut prefix = dashed(prefix);
    prefix.truncate(room(request));
    by_key(&prefix, request)
}

/// `name` itself for a group's first load balancer, if it is legal and free. Otherwise as [`by_key`].
pub fn preferring(name: &str, request: &NameRequest) -> String {
    if request.shard == 0 && request.attempt == 0 && is_legal(name, request.max_length) {
        name.to_owned()
    } else {
        by_key(name, request)
    }
}

pub fn is_legal(name: &str, max_length: u32) -> bool {
    (1..=max_length as usize).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !name.starts_with('-')
        && !name.ends_with('-')
        && !name.split_once('-').is_some_and(|(first, _)| first.eq_ignore_ascii_case(RESERVED))
}

/// Turns each run of characters outside `A-Za-z0-9` into one dash.
pub fn dashed(text: &str) -> String {
    let mut dashed = String::new();
    for character in text.chars() {
        if character.is_ascii_alphanumeric() {
            dashed.push(character);
        } else if !dashed.ends_with('-') {
            dashed.push('-');
        }
    }
    dashed
}

fn hashed(prefix: &str, subject: &str, request: &NameRequest) -> String {
    let mut subject = subject.to_owned();
    if request.shard > 0 {
        subject += &format!("\nshard {}", request.shard);
    }
    if request.attempt > 0 {
        // Without the key, all groups that have one certificate would compete for the same few names.
        subject += &format!("\nattempt {} of {}", request.attempt, request.group.key);
    }
    let hash = sha1_hex(&subject);
    let name = format!("{}-{}", legal_prefix(prefix, room(request)), end(&hash, HASH_LENGTH));
    end(&name, request.max_length as usize).trim_start_matches('-').to_owned()
}

fn room(request: &NameRequest) -> usize {
    (request.max_length as usize).saturating_sub(HASH_LENGTH + 1)
}

fn legal_prefix(text: &str, room: usize) -> String {
    let dashed = dashed(text);
    let words = end(&dashed, room).split('-').skip_while(|word| word.is_empty() || word.eq_ignore_ascii_case(RESERVED));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    if words.is_empty() { FALLBACK.to_owned() } else { words.join("-") }
}

fn end(ascii: &str, length: usize) -> &str {
    &ascii[ascii.len().saturating_sub(length)..]
}

pub(crate) fn sha1_hex(text: &str) -> String {
    Sha1::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::testing::{context, name_request};

    #[test]
    fn any_prefix_gives_a_legal_name() {
        let cut_to_reserved = "xxxxx-internal-123456789012345";
        for prefix in ["", "-", "日本", "internal", "Internal-x", "internal--internal-a", cut_to_reserved, "a-"] {
            for max_length in 1..=32 {
                let request = NameRequest { max_length, ..name_request("key") };
                for name in [by_key, starting_with, preferring].map(|name| name(prefix, &request)) {
                    assert!(is_legal(&name, max_length), "{prefix:?} in {max_length} gave {name:?}");
                }
            }
        }
    }

    #[test]
    fn groups_with_one_certificate_part_on_the_second_attempt() {
        let names = (0..100).map(|group| {
            let request = name_request(&format!("team-{group}")).with_certificate("shared");
            by_certificate(&context(), &NameRequest { attempt: 1, ..request })
        });
        assert_eq!(names.collect::<BTreeSet<_>>().len(), 100);
    }

    #[test]
    fn a_requested_name_is_given_to_any_shard_until_it_proves_taken() {
        let request = NameRequest { shard: 2, ..name_request("key").requesting("Shop") };
        assert_eq!(requested(&request).unwrap(), "Shop");
        assert!(requested(&NameRequest { attempt: 1, ..request }).unwrap().starts_with("Shop-"));
        assert_eq!(requested(&name_request("key")), None);
    }

    #[test]
    fn a_preferred_name_is_tried_once() {
        assert_eq!(preferring("shop", &name_request("key")), "shop");
        let names = [(0, 1), (1, 0), (1, 1), (0, 2)]
            .map(|(shard, attempt)| preferring("shop", &NameRequest { shard, attempt, ..name_request("key") }));
        assert!(names.iter().all(|name| name.starts_with("shop-")));
        assert_eq!(BTreeSet::from(names).len(), 4);
    }
}
