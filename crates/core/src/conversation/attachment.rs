//! A file from outside the repository that goes with a task or a reply. The board keeps its bytes under their digest.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Problem;
use crate::text::{headline, is_name};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// A file's name, with no folder.
    pub name: String,
    pub bytes: u64,
    /// The SHA-256 of its contents, in hexadecimal.
    pub digest: String,
}

impl Attachment {
    pub const MAX_BYTES: usize = 5 << 20;
    /// The most for one task or one reply.
    pub const MOST: usize = 10;

    /// Fails unless a file with this name and size can be attached.
    pub fn check(name: &str, bytes: u64) -> Result<(), Problem> {
        // The name goes on to name a file on a worker's machine.
        if !is_name(name, 200) || name.len() > 255 || name.contains('/') || [".", ".."].contains(&name) {
            return Err(Problem::new(format!("{:?} cannot be an attachment's name", headline(name, 60)))
                .hint("give a file's name of one line, with no folder"));
        }
        match bytes {
            0 => Err(Problem::new(format!("the attachment {name} is empty"))),
            _ if bytes > Self::MAX_BYTES as u64 => Err(Problem::new(format!(
                "the attachment {name} is larger than {} MiB",
                Self::MAX_BYTES >> 20
            ))
            .hint("attach the part that matters, such as the end of a log")),
            _ => Ok(()),
        }
    }

    pub fn validate_all(attachments: &[Self]) -> Result<(), Problem> {
        if attachments.len() > Self::MOST {
            return Err(Problem::new(format!(
                "a task or a reply can have at most {} attachments",
                Self::MOST
            )));
        }
        attachments.iter().try_for_each(|attachment| {
            Self::check(&attachment.name, attachment.bytes)?;
            let digest = &attachment.digest;
            if digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                Ok(())
            } else {
                Err(Problem::new("an attachment's `digest` is the one that its upload gave"))
            }
        })
    }

    /// The media type of `contents`, if they are an image in one of the four formats that all vendors' models read.
    pub fn image_type(contents: &[u8]) -> Option<&'static str> {
        match contents {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_a_digest_cannot_lead_out_of_its_folder() {
        let valid = |name: &str, digest: &str| {
            Attachment::validate_all(&[Attachment { name: name.into(), bytes: 1, digest: digest.into() }])
                .is_ok()
        };
        let digest = "a".repeat(64);
        assert!(valid("Bildschirmfoto 2 – ü.png", &digest));
        for name in ["", "..", "../x", "/etc/passwd", "a\nb"] {
            assert!(!valid(name, &digest), "{name:?}");
        }
        assert!(!valid("a", &"../".repeat(22)[..64]));
    }
}
