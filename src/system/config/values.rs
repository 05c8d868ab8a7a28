//! Values as people type them. Each fails inside its visitor, which is where the YAML library knows the line.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use strum::VariantNames;

use crate::pure::domain::{BranchName, Harness, Land, Permissions, TaskId, Usd, units};

/// Something that is read from the text of one scalar.
pub trait Typed: Sized {
    fn read(text: &str) -> Result<Self, String>;
}

pub struct Scalar<T>(pub T);

impl<'de, T: Typed> Deserialize<'de> for Scalar<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text<T>(PhantomData<T>);
        impl<T: Typed> Visitor<'_> for Text<T> {
            type Value = T;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a single value")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                T::read(text).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Text(PhantomData)).map(Scalar)
    }
}

pub struct Tokens(pub i64);
pub struct Millis(pub i64);

impl Typed for Tokens {
    fn read(text: &str) -> Result<Self, String> {
        units::tokens(text).map(Tokens)
    }
}

impl Typed for Millis {
    fn read(text: &str) -> Result<Self, String> {
        units::duration(text).map(Millis)
    }
}

pub struct Percent(pub u8);

impl Typed for Percent {
    fn read(text: &str) -> Result<Self, String> {
        let number = text.trim().trim_end_matches('%').trim_end().parse().ok().filter(|percent| *percent < 100);
        number.map(Percent).ok_or_else(|| format!("`{text}` is not a whole percentage below 100: write it like 10%"))
    }
}

impl Typed for Usd {
    fn read(text: &str) -> Result<Self, String> {
        units::usd(text)
    }
}

impl Typed for u32 {
    fn read(text: &str) -> Result<Self, String> {
        let number = units::tokens(text).ok().filter(|number| *number <= 1_000_000).map(|number| number as u32);
        number.ok_or_else(|| format!("`{text}` is not a whole number from 0 to a million"))
    }
}

impl Typed for bool {
    fn read(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(format!("`{text}` is not true or false")),
        }
    }
}

impl Typed for Harness {
    fn read(text: &str) -> Result<Self, String> {
        name(text)
    }
}

impl Typed for Land {
    fn read(text: &str) -> Result<Self, String> {
        name(text)
    }
}

pub struct BranchTemplate(pub String);

impl Typed for BranchTemplate {
    fn read(text: &str) -> Result<Self, String> {
        let template = text.trim();
        BranchName::from_template(template, TaskId::new(1), "title", "agent").map(|_| BranchTemplate(template.into()))
    }
}

impl Typed for Permissions {
    fn read(text: &str) -> Result<Self, String> {
        name(text)
    }
}

/// A name from a fixed set, in any letter case.
pub fn name<T: FromStr + VariantNames>(text: &str) -> Result<T, String> {
    text.trim()
        .replace(['_', ' '], "-")
        .parse()
        .map_err(|_| format!("`{text}` is not one of {}", T::VARIANTS.join(", ")))
}

/// A list, or one value where a list of one is meant.
#[derive(Clone, Debug, PartialEq)]
pub enum Items {
    One(String),
    Many(Vec<String>),
}

impl Items {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Items::One(item) => vec![item],
            Items::Many(items) => items,
        }
    }
}

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Items;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a text or a list of texts (put a text in quotes if it holds `: ` or starts with `{`)")
            }
            fn visit_str<E>(self, text: &str) -> Result<Items, E> {
                Ok(Items::One(text.into()))
            }
            fn visit_bool<E>(self, value: bool) -> Result<Items, E> {
                Ok(Items::One(value.to_string()))
            }
            fn visit_u64<E>(self, value: u64) -> Result<Items, E> {
                Ok(Items::One(value.to_string()))
            }
            fn visit_unit<E>(self) -> Result<Items, E> {
                Ok(Items::Many(Vec::new()))
            }
            // The library has already made a number of it, and `3.10` would come back as `3.1`.
            fn visit_f64<E: de::Error>(self, value: f64) -> Result<Items, E> {
                Err(E::custom(format!("put the number near {value} in quotes, so that it stays as written")))
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Items, A::Error> {
                std::iter::from_fn(|| seq.next_element().transpose()).collect::<Result<_, _>>().map(Items::Many)
            }
        }
        deserializer.deserialize_any(OneOrMany)
    }
}

/// Settings, or `true` for their defaults, or `false` for none.
pub struct Switchable<T>(pub Option<T>);

impl<'de, T: Default + Deserialize<'de>> Deserialize<'de> for Switchable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SwitchOrKeys<T>(PhantomData<T>);
        impl<'de, T: Default + Deserialize<'de>> Visitor<'de> for SwitchOrKeys<T> {
            type Value = Option<T>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("false, or keys with values")
            }
            fn visit_bool<E>(self, is_on: bool) -> Result<Option<T>, E> {
                Ok(is_on.then(T::default))
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
                self.visit_bool(bool::read(text).map_err(E::custom)?)
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Option<T>, A::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(map)).map(Some)
            }
        }
        deserializer.deserialize_any(SwitchOrKeys(PhantomData)).map(Switchable)
    }
}

/// What a map's values are, which may depend on their keys.
pub trait Keyed: DeserializeOwned {
    fn next<'de, A: MapAccess<'de>>(_key: &str, map: &mut A) -> Result<Self, A::Error> {
        map.next_value()
    }
}

impl Keyed for String {}

/// The entries of a map in their order. A key that comes twice is an error, not a silent override.
pub struct Pairs<T>(pub Vec<(String, T)>);

impl<T> Default for Pairs<T> {
    fn default() -> Self {
        Pairs(Vec::new())
    }
}

impl<'de, T: Keyed> Deserialize<'de> for Pairs<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);
        impl<'de, T: Keyed> Visitor<'de> for Entries<T> {
            type Value = Pairs<T>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("keys with values")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Pairs<T>, A::Error> {
                let mut pairs = Vec::new();
                let mut seen = std::collections::HashSet::new();
                while let Some(key) = map.next_key::<String>()? {
                    if !seen.insert(key.to_lowercase()) {
                        return Err(de::Error::custom(format!("`{key}` is given twice")));
                    }
                    let value = T::next(&key, &mut map)?;
                    pairs.push((key, value));
                }
                Ok(Pairs(pairs))
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}
