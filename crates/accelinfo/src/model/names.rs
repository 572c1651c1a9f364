//! Values that are written as one word, and that a later release may add to.

use std::fmt;

/// A name that this release does not know, read from a newer one's JSON.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnknownName([u8; Self::CAPACITY]);

impl UnknownName {
    /// Inline storage keeps the enums that hold one `Copy`.
    const CAPACITY: usize = 31;

    pub(crate) fn new(name: &str) -> Self {
        let mut bytes = [0; Self::CAPACITY];
        for (slot, byte) in bytes
            .iter_mut()
            .zip(name.bytes().filter(u8::is_ascii_graphic))
        {
            *slot = byte;
        }
        Self(bytes)
    }

    /// Returns the name's first 31 printable ASCII characters.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0)
            .unwrap_or_default()
            .trim_end_matches('\0')
    }
}

impl fmt::Debug for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Stores a type as the string that `Display` writes and `$parse` reads.
macro_rules! serde_as_text {
    ($type:ty, $parse:expr) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let parse: fn(&str) -> Result<Self, crate::Error> = $parse;
                parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Describes a type as a string, with any further keywords of JSON Schema.
macro_rules! schema_as_text {
    ($type:ty $(, $keyword:literal: $value:expr)*) => {
        #[cfg(feature = "schema")]
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string" $(, $keyword: $value)*})
            }
        }
    };
}

/// Declares an enum whose JSON keeps unknown names, while `FromStr` rejects them as typing errors.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
            /// A value from a newer release.
            Other(crate::model::UnknownName),
        }

        impl $name {
            /// Every value that this release knows.
            pub const KNOWN: &[Self] = &[$(Self::$variant),*];

            /// Returns the name used in JSON and on the command line.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(name) => name.as_str(),
                }
            }

            /// Reads a name in any case, keeping one that this release does not know as `Other`.
            pub fn from_name(name: &str) -> Self {
                let known = Self::KNOWN.iter().find(|value| value.as_str().eq_ignore_ascii_case(name.trim()));
                known.copied().unwrap_or_else(|| Self::Other(crate::model::UnknownName::new(name)))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match Self::from_name(name) {
                    Self::Other(_) => Err(crate::Error::invalid(format!(
                        "{:?} is not one of {}",
                        crate::text::excerpt(name),
                        [$($text),*].join(", "),
                    ))),
                    known => Ok(known),
                }
            }
        }

        serde_as_text!($name, |name| Ok(Self::from_name(name)));
        schema_as_text!($name, "examples": Self::KNOWN);
    };
}
