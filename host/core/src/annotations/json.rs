//! Reads JSON the way Go does, since that is what manifests were written against: a field's name matches in any
//! letter case, `null` stands for a field that is left out, and unknown fields are ignored.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Map, Value};

/// The error names the field. `T` must not use `flatten`, `untagged` or `tag`, which hide the names of its fields.
pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let value: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    serde_path_to_error::deserialize(AnyCase(value)).map_err(|error| {
        let cause: String = error.inner().to_string().chars().filter(|c| !c.is_control()).take(200).collect();
        match error.path().iter().next() {
            Some(_) => format!("{}: {cause}", crate::text::quote(&error.path().to_string())),
            None => cause,
        }
    })
}

struct AnyCase(Value);

impl IntoDeserializer<'_, Error> for AnyCase {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for AnyCase {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => SeqDeserializer::new(items.into_iter().map(AnyCase)).deserialize_any(visitor),
            Value::Object(entries) => {
                let entries = entries.into_iter().map(|(key, value)| (key, AnyCase(value)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            plain => plain.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Value::Object(entries) = self.0 else { return Err(serde::de::Error::custom("it must be an object")) };
        let mut known = Map::new();
        for (key, value) in entries.into_iter().filter(|(_, value)| !value.is_null()) {
            let Some(field) = fields.iter().find(|field| field.eq_ignore_ascii_case(&key)) else { continue };
            if known.insert((*field).to_owned(), value).is_some() {
                return Err(serde::de::Error::duplicate_field(field));
            }
        }
        AnyCase(Value::Object(known)).deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier ignored_any
    }
}
