use callboard_engine::{Check, Engine, Options, Request, Watch};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Agents run under a copy of this executable, which takes over here.
    callboard_engine::supervise_if_asked();

    tokio::runtime::Runtime::new()?.block_on(async {
        let engine = Engine::open(Options::from_process(".")?).await?;
        let watch = Watch::new(|_task, event| eprintln!("{event:?}"));
        let mut request = Request::new("fix the date parser for ISO weeks");
        request.checks = Some(vec![Check::run("cargo test")]);
        let task = engine.run(request, &watch).await?;
        println!("{}: {:?}", task.status, task.branch);
        Ok(())
    })
}
