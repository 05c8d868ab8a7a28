//! Converts between a stored type and the core's, field by field.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::pure::domain::{AgentName, AskId, BranchName, CommentId, CommitId, MailId, TaskId, TreeId, Usd};

pub trait Stored {
    type Domain;

    fn store(value: &Self::Domain) -> Self;
    fn load(self) -> Self::Domain;
}

/// Declares stored types, each with the same names as the one after its `=`. A tuple variant names its parts.
macro_rules! record {
    () => {};
    (
        $(#[$meta:meta])*
        struct $name:ident = $domain:ty { $($(#[$field_meta:meta])* $field:ident: $stored:ty),* $(,)? }
        $($rest:tt)*
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* $field: $stored),* }

        impl super::Stored for $name {
            type Domain = $domain;

            fn store(value: &$domain) -> Self {
                Self { $($field: super::Stored::store(&value.$field)),* }
            }

            fn load(self) -> $domain {
                Self::Domain { $($field: super::Stored::load(self.$field)),* }
            }
        }

        record! { $($rest)* }
    };
    (
        $(#[$meta:meta])*
        enum $name:ident = $domain:ty {
            $(
                $(#[$variant_meta:meta])*
                $variant:ident
                $(($($part:ident: $part_stored:ty),*))?
                $({ $($(#[$field_meta:meta])* $field:ident: $stored:ty),* $(,)? })?
            ),* $(,)?
        }
        $($rest:tt)*
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* $variant $(($($part_stored),*))? $({ $($(#[$field_meta])* $field: $stored),* })?),*
        }

        impl super::Stored for $name {
            type Domain = $domain;

            fn store(value: &$domain) -> Self {
                type Domain = $domain;
                match value {$(
                    Domain::$variant $(($($part),*))? $({ $($field),* })? => {
                        Self::$variant $(($(super::Stored::store($part)),*))?
                            $({ $($field: super::Stored::store($field)),* })?
                    }
                )*}
            }

            fn load(self) -> $domain {
                type Domain = $domain;
                match self {$(
                    Self::$variant $(($($part),*))? $({ $($field),* })? => {
                        Domain::$variant $(($(super::Stored::load($part)),*))?
                            $({ $($field: super::Stored::load($field)),* })?
                    }
                )*}
            }
        }

        record! { $($rest)* }
    };
}

/// Texts and numbers are stored as they are.
macro_rules! plain {
    ($($plain:ty),*) => {$(
        impl Stored for $plain {
            type Domain = Self;

            fn store(value: &Self) -> Self {
                value.clone()
            }

            fn load(self) -> Self {
                self
            }
        }
    )*};
}

plain!(bool, u8, u32, u64, usize, i64, Usd, Timestamp, Date);
plain!(String, Arc<str>, PathBuf, IndexMap<String, String>);
plain!(TaskId, AskId, CommentId, MailId, AgentName, CommitId, TreeId, BranchName);

/// What the core keeps behind an `Arc`.
#[derive(Serialize, Deserialize)]
pub struct Shared<T>(Box<T>);

/// Values by name, in their order.
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "K: Serialize, V: Serialize"))]
#[serde(bound(deserialize = "K: Deserialize<'de> + Eq + std::hash::Hash, V: Deserialize<'de>"))]
pub struct Named<K, V>(IndexMap<K, V>);

impl<T: Stored> Stored for Shared<T> {
    type Domain = Arc<T::Domain>;

    fn store(value: &Self::Domain) -> Self {
        Shared(T::store(value).into())
    }

    fn load(self) -> Self::Domain {
        T::load(*self.0).into()
    }
}

impl<K: Clone + Eq + std::hash::Hash, V: Stored> Stored for Named<K, V> {
    type Domain = IndexMap<K, V::Domain>;

    fn store(values: &Self::Domain) -> Self {
        Named(values.iter().map(|(name, value)| (name.clone(), V::store(value))).collect())
    }

    fn load(self) -> Self::Domain {
        self.0.into_iter().map(|(name, value)| (name, value.load())).collect()
    }
}

impl<T: Stored> Stored for Box<T> {
    type Domain = Box<T::Domain>;

    fn store(value: &Self::Domain) -> Self {
        T::store(value).into()
    }

    fn load(self) -> Self::Domain {
        T::load(*self).into()
    }
}

impl<T: Stored> Stored for Option<T> {
    type Domain = Option<T::Domain>;

    fn store(value: &Self::Domain) -> Self {
        value.as_ref().map(T::store)
    }

    fn load(self) -> Self::Domain {
        self.map(T::load)
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Domain = Vec<T::Domain>;

    fn store(values: &Self::Domain) -> Self {
        values.iter().map(T::store).collect()
    }

    fn load(self) -> Self::Domain {
        self.into_iter().map(T::load).collect()
    }
}

impl<T: Stored> Stored for (T, T) {
    type Domain = (T::Domain, T::Domain);

    fn store((first, second): &Self::Domain) -> Self {
        (T::store(first), T::store(second))
    }

    fn load(self) -> Self::Domain {
        (self.0.load(), self.1.load())
    }
}

impl<K: Stored<Domain: Ord> + Ord> Stored for BTreeMap<K, i64> {
    type Domain = BTreeMap<K::Domain, i64>;

    fn store(amounts: &Self::Domain) -> Self {
        amounts.iter().map(|(key, amount)| (K::store(key), *amount)).collect()
    }

    fn load(self) -> Self::Domain {
        self.into_iter().map(|(key, amount)| (key.load(), amount)).collect()
    }
}
