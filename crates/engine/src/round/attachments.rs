//! Giving an agent the files that go with its task and the replies to it.

use callboard_core::Error;
use callboard_core::conversation::Attachment;
use callboard_core::text::{excerpt, fence};
use callboard_runners::adapters::Attached;
use callboard_runners::process::Cell;
use callboard_runners::workspace::files;

use super::attempt::Job;

/// How much of a text is put in the prompt: a glimpse for an agent that can open the file, and more for one that cannot.
const GLIMPSE_BYTES: usize = 4 << 10;
const QUOTED_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct Attachments {
    pub files: Vec<Attached>,
    /// What the prompt says of each.
    pub(super) described: Vec<String>,
}

impl Job<'_> {
    /// Writes the attachments beside the cell's checkout, so that no patch can hold them. With `after`, it gives only those
    /// of the rounds after that one.
    pub async fn attachments(
        &self,
        cell: &Cell,
        can_open_files: bool,
        after: Option<u32>,
    ) -> Result<Attachments, Error> {
        let (task, replies) = (&self.round.task, self.round.replies());
        let of_replies =
            replies.iter().flat_map(|reply| reply.attachments.iter().map(|it| (it, reply.round)));
        let all = Vec::from_iter(task.spec.attachments.iter().map(|it| (it, Some(0))).chain(of_replies));
        let mut given = Attachments::default();
        for (place, (attachment, round)) in all.into_iter().enumerate() {
            // A board on a server could have sent any name.
            Attachment::validate_all(std::slice::from_ref(attachment))?;
            let contents = self.round.writer.board.read_attachment(&task.id, &attachment.digest).await?;
            let path = Attached::folder(cell).join((place + 1).to_string()).join(&attachment.name);
            files::replace(&path, &contents)?;
            if round <= after {
                continue;
            }
            let (label, most) = if can_open_files {
                (path.display().to_string(), GLIMPSE_BYTES)
            } else {
                (attachment.name.clone(), QUOTED_BYTES)
            };
            let image_type = Attachment::image_type(&contents);
            let text =
                (image_type.is_none() && !contents.contains(&0)).then(|| String::from_utf8_lossy(&contents));
            let quoted = text.map(|text| format!("\n{}", fence("attachment", &excerpt(&text, most))));
            given.described.push(format!("{}{}", fence("attached-file", &label), quoted.unwrap_or_default()));
            given.files.push(Attached { path, image_type });
        }
        Ok(given)
    }
}
