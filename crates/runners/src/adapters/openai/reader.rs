//! Turning one reply of an endpoint into an answer, a count of tokens, or a failure.

use callboard_core::text::excerpt;

use super::chunk::{Chunk, Said};
use super::thinking::Thinking;
use super::truncation::PromptSize;
use crate::adapters::Failure;
use crate::adapters::http::EventStream;
use crate::adapters::meter::Tokens;
use crate::adapters::report::Report;

#[derive(Default)]
pub(super) struct Reader {
    /// Names this reply among those of the call, since each that broke off was paid for too.
    id: String,
    prompt: PromptSize,
    events: EventStream,
    thinking: Thinking,
    /// How many pieces have arrived. Each has at least one token, so this count lets a runaway reply be stopped before
    /// the endpoint reports its usage.
    pieces: u64,
    /// The reply as a whole, for an endpoint that sends no pieces.
    whole: Said,
    refusal: String,
    /// The tokens that the endpoint says it has read.
    prompt_tokens: Option<u64>,
    is_from_ollama: bool,
    finish_reason: Option<String>,
    /// The stream has said `[DONE]`.
    is_done: bool,
}

impl Reader {
    pub fn new<'a>(number: u32, messages: impl Iterator<Item = &'a str>) -> Self {
        Self { id: number.to_string(), prompt: PromptSize::of(messages), ..Self::default() }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Reads a reply that was not streamed.
    pub fn read_whole(mut self, text: &str, report: &mut Report) -> Result<(), Failure> {
        let chunk = serde_json::from_str(text).ok().map(|json| Chunk::of(&json));
        let chunk = chunk.filter(|chunk| chunk.has_choices || chunk.error.is_some());
        let wrong = || Failure::Unusable("the reply is not a chat completion; check `base_url`".into());
        self.read(chunk.ok_or_else(wrong)?, report)?;
        self.finish(report)
    }

    pub fn push(&mut self, bytes: &[u8], report: &mut Report) -> Result<(), Failure> {
        for data in self.events.push(bytes) {
            let data = data?;
            self.is_done |= data.trim() == "[DONE]";
            // Data that is no object, such as `ping`, only keeps the connection open.
            if self.is_done || !data.trim_start().starts_with('{') {
                continue;
            }
            // To go on without a chunk could turn "Do not merge this" into "merge this".
            let json = serde_json::from_str(&data).map_err(|error| {
                Failure::Crashed(format!(
                    "a part of the reply cannot be read ({error}): {}",
                    excerpt(&data, 200)
                ))
            })?;
            self.read(Chunk::of(&json), report)?;
        }
        Ok(())
    }

    pub fn end_stream(mut self, report: &mut Report) -> Result<(), Failure> {
        // Some servers close the connection without the blank line that ends the last event.
        self.push(b"\n\n", report)?;
        if self.finish_reason.is_none() && !self.is_done {
            return Err(Failure::Disconnected("the reply broke off before its end".into()));
        }
        self.finish(report)
    }

    fn read(&mut self, chunk: Chunk, report: &mut Report) -> Result<(), Failure> {
        if !chunk.piece.is_empty() {
            self.pieces += 1;
            self.say(chunk.piece, report);
        } else if !chunk.whole.is_empty() {
            self.whole = chunk.whole;
        }
        self.finish_reason = chunk.finish_reason.or(self.finish_reason.take());
        self.is_from_ollama |= chunk.is_from_ollama;
        if let Some(usage) = chunk.usage {
            self.prompt_tokens = Some(usage.prompt_tokens);
            report.count(|meter| {
                meter.call(&self.id, usage.tokens);
                (meter.total, meter.cost) = (None, usage.cost);
            });
        } else if self.prompt_tokens.is_none() && self.pieces > 1 {
            report.count(|meter| meter.total = Some(Tokens { output: self.pieces, ..Tokens::default() }));
        }
        chunk.error.map_or(Ok(()), |error| Err(report.classify(error.status, &error.message)))
    }

    fn say(&mut self, said: Said, report: &mut Report) {
        report.log(said.text.as_bytes());
        report.extend_answer(self.thinking.push(&said.text).as_bytes());
        self.refusal = excerpt(&(std::mem::take(&mut self.refusal) + &said.refusal), 500);
    }

    fn finish(mut self, report: &mut Report) -> Result<(), Failure> {
        if self.pieces == 0 {
            let whole = std::mem::take(&mut self.whole);
            self.say(whole, report);
        }
        report.extend_answer(self.thinking.finish().as_bytes());
        report.log(b"\n");
        // The count of pieces is only a lower bound, so it is not recorded as the usage.
        report.count(|meter| meter.total = None);

        // The same request would end in the same way, so none of these is worth another try.
        let cut_prompt = self.prompt_tokens.filter(|&read| self.prompt.was_cut_to(read, self.is_from_ollama));
        Err(Failure::Unusable(match (cut_prompt, self.finish_reason.as_deref()) {
            (Some(read), _) => format!(
                "the server read only {read} tokens of the prompt, and dropped the rest; \
                 give the model a longer context (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=64000)"
            ),
            (_, Some("length" | "model_length" | "max_tokens")) => {
                "the answer was cut off at the model's limit; raise `max_tokens` in the runner's `params`, or the model's context".into()
            }
            (_, Some("content_filter")) => "the provider's content filter cut the answer".into(),
            (_, Some("error" | "abort" | "insufficient_system_resource")) => {
                return Err(Failure::Crashed("the endpoint ended the answer early, with an error".into()));
            }
            _ if !self.refusal.is_empty() => format!("the model refused: {}", self.refusal),
            _ => return Ok(()),
        }))
    }
}
