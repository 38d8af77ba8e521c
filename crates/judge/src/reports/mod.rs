//! Results by test, from whichever test runners a check starts.
