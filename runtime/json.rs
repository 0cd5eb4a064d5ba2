//! Notes as JSON. `src/campaign/calls/note.rs` declares the types that they are read into.

use std::fmt;

/// One JSON value.
pub struct Json(pub String);

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Json {
    pub fn null() -> Self {
        Self("null".into())
    }

    /// The debug form of an integer, a boolean, an identifier or a list of those is also its JSON.
    pub fn of(value: impl fmt::Debug) -> Self {
        Self(format!("{value:?}"))
    }

    pub fn object(fields: &[(&str, Self)]) -> Self {
        let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name:?}:{value:?}")).collect();
        Self(format!("{{{}}}", fields.join(",")))
    }
}

/// A variant of an enum, in Rust's syntax: `json!(Free { address })` is `{"Free":{"address":4096}}`.
macro_rules! json {
    ($variant:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        use $crate::json::Json;
        let fields = Json::object(&[$((stringify!($field), Json::of(json!(@value $field $($value)?)))),*]);
        Json::object(&[(stringify!($variant), fields)])
    }};
    (@value $field:ident) => { &$field };
    (@value $field:ident $value:expr) => { &$value };
}
pub(crate) use json;
