import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { localStorage } from "../../lib/cli/local-state.ts";
import { configure } from "../../lib/cli/options.ts";
import { runJob } from "../../lib/cli/run/job.ts";
import { CSV, csvRows, filesIn } from "./run.ts";
import { scratch } from "./scratch.ts";

/** A folder to run jobs in, within this process. */
export function site(folder = scratch()) {
  const said = [];
  const log = { info: (line) => said.push(line), warn: (line) => said.push(line) };
  const path = (name) => join(folder, name);
  const storage = () => {
    const local = localStorage(path("state"));
    return { ...local, runtime: { ...local.runtime, log } };
  };
  return {
    path,
    said,
    storage,
    write: (name, text) => writeFileSync(path(name), text),
    ids: () => csvRows(filesIn(path("lake"))).map(({ id }) => Number(id)),
    async run(names, { schemaSql, ...job } = {}) {
      const { source, changefeed } = configure({}, `file://${path("lake")}?${CSV}`);
      const defaults = { storage: storage(), shards: 2, batchSize: 2, durable: true, onRead() {} };
      const paths = names.map(path);
      const { delivery } = await runJob({ ...defaults, paths, source: { ...source, schemaSql }, changefeed, ...job });
      if (delivery.outcome === "stopped") throw new Error(delivery.reason);
      return delivery.state.counts;
    },
  };
}

/** Fails the nth write of an item, as a kill before it would. */
export function killedAt(write, storage) {
  let left = write;
  const put = (...args) => (--left === 0 ? Promise.reject(new Error("killed")) : storage.items.put(...args));
  return { ...storage, items: { ...storage.items, put } };
}
