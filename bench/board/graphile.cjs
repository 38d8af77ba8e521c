// One step of the benchmark for graphile-worker, unbatched: node graphile.cjs fill|drain|latency COUNT
// It prints a JSON list of seconds. DATABASE_URL says where.
const { Logger, makeWorkerUtils, run, runOnce } = require("graphile-worker");

const options = { concurrency: 8, logger: new Logger(() => () => {}), noHandleSignals: true };
const seconds = () => performance.now() / 1000;

const steps = {
  async fill(count) {
    const utils = await makeWorkerUtils(options);
    await utils.migrate();
    await utils.addJobs(Array.from({ length: count }, (_, n) => ({ identifier: "task", payload: { n } })));
    await utils.withPgClient((client) => client.query("VACUUM ANALYZE graphile_worker._private_jobs"));
    await utils.release();
    return [];
  },

  // The time from the first job to the last, which leaves out starting and stopping.
  async drain(count) {
    const times = [];
    await runOnce({ ...options, taskList: { task: () => void times.push(seconds()) } });
    if (times.length !== count) throw new Error(`${times.length} of ${count} jobs ran`);
    return [times.at(-1) - times[0]];
  },

  async latency(count) {
    let started;
    const runner = await run({ ...options, taskList: { task: () => started(seconds()) } });
    const times = [];
    while (times.length < count) {
      await new Promise((resolve) => setTimeout(resolve, 10));
      const start = new Promise((resolve) => (started = resolve));
      const posted = seconds();
      await runner.addJob("task", {});
      times.push((await start) - posted);
    }
    await runner.stop();
    return times;
  },
};

steps[process.argv[2]](Number(process.argv[3])).then((times) => console.log(JSON.stringify(times)));
