//! The files that go with a prompt.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Error;
use crate::error::IoContext;
use crate::process::Cell;

/// An attachment, as a file outside the checkout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attached {
    pub path: PathBuf,
    /// Its media type, if it is an image.
    pub image_type: Option<&'static str>,
}

impl Attached {
    /// The folder that holds all the attachments of a call in `cell`.
    pub fn folder(cell: &Cell) -> PathBuf {
        cell.scratch().join("attachments")
    }
}

pub(super) struct Image<'a> {
    pub path: &'a Path,
    pub media_type: &'static str,
}

impl Image<'_> {
    pub fn base64(&self) -> Result<String, Error> {
        Ok(STANDARD.encode(fs::read(self.path).cannot("read", self.path)?))
    }
}

pub(super) fn images(attachments: &[Attached]) -> impl Iterator<Item = Image<'_>> {
    attachments.iter().filter_map(|file| Some(Image { path: &file.path, media_type: file.image_type? }))
}
