/** One lane of `run`. It loads the code for each kind of errand when the first one comes. */
import { parentPort, workerData } from "node:worker_threads";
import { bufferOver } from "../../base/bytes.ts";
import type { BatchEncoder } from "../../delivery/batch-encoder.ts";
import type { LaneSite } from "../../delivery/lanes/lane.ts";
import { collectYoung } from "../heap.ts";
import type { Errand, Reply, ThreadSetup } from "./errands.ts";

const encoders = new Map<string, BatchEncoder>();
let site: Promise<LaneSite> | undefined;
let underWay = 0;

parentPort?.on("message", async ({ id, errand }: { id: number; errand: Errand }) => {
  underWay++;
  await answer(id, errand);
  // A buffer that is in use through two collections would grow old.
  if (--underWay === 0) collectYoung();
});

async function answer(id: number, errand: Errand): Promise<void> {
  const reply: Reply = await (errand.kind === "parse" ? parse(errand) : share(errand)).then(
    (result) => ({ id, result }),
    (error) => ({ id, failure: error.message }),
  );
  parentPort?.postMessage(reply);
}

async function parse({ source, batch }: Errand & { kind: "parse" }) {
  const { BatchEncoder } = await import("../../delivery/batch-encoder.ts");
  const encoder = encoders.get(source.name) ?? new BatchEncoder(source);
  encoders.set(source.name, encoder);
  return encoder.encode({ ...batch, bytes: bufferOver(batch.bytes) }, 0);
}

async function share({ request }: Errand & { kind: "share" }) {
  const { answerRequest, openLaneSite } = await import("./site.ts");
  site ??= openLaneSite(workerData as ThreadSetup);
  return answerRequest(await site, request);
}
