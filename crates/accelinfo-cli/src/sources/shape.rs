//! A look at JSON that allocates nothing, to tell what parsing it would cost.

#[derive(Debug, Default, PartialEq)]
pub struct Shape {
    /// The entries of all lists and objects. An empty one counts as having one.
    pub entries: usize,
    /// In bytes, as written.
    pub longest_string: usize,
}

impl Shape {
    /// The text need not be valid.
    pub fn of(json: &[u8]) -> Self {
        let mut shape = Self::default();
        let mut position = 0;
        while position < json.len() {
            match json[position] {
                b'[' | b'{' | b',' => shape.entries += 1,
                b'"' => {
                    let length = string_length(&json[position + 1..]);
                    shape.longest_string = shape.longest_string.max(length);
                    position += length + 1;
                }
                _ => {}
            }
            position += 1;
        }
        shape
    }
}

/// The bytes before the closing quote.
fn string_length(rest: &[u8]) -> usize {
    let mut length = 0;
    while length < rest.len() {
        match rest[length] {
            b'"' => return length,
            b'\\' => length += 2,
            _ => length += 1,
        }
    }
    rest.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Shape;

    proptest! {
        #![proptest_config(testkit::seeded(500))]

        #[test]
        fn what_strings_hold_is_not_counted(texts in prop::collection::vec(r#"[\[{,"\\é]*"#, 1..9)) {
            let written = texts.iter().map(|text| serde_json::to_string(text).unwrap().len() - 2);
            let expected = Shape { entries: texts.len(), longest_string: written.max().unwrap() };
            let json = serde_json::to_vec(&texts).unwrap();
            prop_assert_eq!(Shape::of(&json), expected);
            for end in 0..json.len() {
                prop_assert!(Shape::of(&json[..end]).entries <= texts.len());
            }
        }
    }
}
