//! How work is judged.

mod edit;
mod report;

pub use self::edit::{Change, DeclaredTest, EditKind, Reach, TestEdit};
pub use self::report::{Report, TestResult, TestStatus};
