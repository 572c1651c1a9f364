//! The bearer token that agents require and clients send.

use std::path::Path;

use hyper::header::HeaderValue;
use subtle::ConstantTimeEq;

use crate::failure::Failure;

const MAX_FILE_BYTES: u64 = 8 << 10;

#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Failure::Input(format!(
                "cannot use the token file {}: {cause}",
                path.display()
            ))
        };
        let text =
            accelinfo::read_user_file(path, MAX_FILE_BYTES).map_err(|cause| refuse(&cause))?;
        let token = text.trim();
        if token.is_empty() {
            return Err(refuse(&"it is empty"));
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(refuse(&"it must hold one word of printable ASCII"));
        }
        Ok(Self(token.to_owned()))
    }

    pub fn header(&self) -> Option<HeaderValue> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", self.0)).ok()?;
        header.set_sensitive(true);
        Some(header)
    }

    /// The time that this takes does not depend on how much of a guess is right.
    pub fn admits(&self, header: Option<&HeaderValue>) -> bool {
        match header.and_then(bearer_token) {
            Some(offered) => offered.as_bytes().ct_eq(self.0.as_bytes()).into(),
            None => false,
        }
    }
}

fn bearer_token(header: &HeaderValue) -> Option<&str> {
    let (scheme, token) = header.to_str().ok()?.split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(token.trim())
}
