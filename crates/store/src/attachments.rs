//! The contents of attachments.

use callboard_core::conversation::Attachment;

use crate::db::args;
use crate::{Error, Store};

impl Store {
    /// Storing the same contents again is harmless.
    pub async fn put_attachment(&self, digest: &str, bytes: &[u8]) -> Result<(), Error> {
        let insert = "INSERT INTO attachments (digest, bytes) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.db.run(insert, args![digest, bytes]).await.map(drop)
    }

    pub async fn read_attachment(&self, attachment: &Attachment) -> Result<Vec<u8>, Error> {
        let row =
            self.db.row("SELECT bytes FROM attachments WHERE digest = $1", args![attachment.digest]).await?;
        row.ok_or_else(|| Error::NoSuchAttachment(attachment.name.clone()))?.get("bytes")
    }

    /// Fails unless each has been uploaded, with the size that it claims.
    pub async fn check_attachments(&self, attachments: &[Attachment]) -> Result<(), Error> {
        let select = "SELECT 1 FROM attachments WHERE digest = $1 AND CAST(LENGTH(bytes) AS BIGINT) = $2";
        for Attachment { name, bytes, digest } in attachments {
            self.db
                .row(select, args![digest, *bytes])
                .await?
                .ok_or_else(|| Error::NoSuchAttachment(name.clone()))?;
        }
        Ok(())
    }
}
