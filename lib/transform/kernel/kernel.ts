/** The way in to the WebAssembly that is built from assembly/rows/. Every place is an address in its memory. */
import binary from "#row-kernel";
import { instantiate, type WasmGlobal } from "../../base/wasm.ts";

const LAYOUT = [
  ...["ROW", "PACKED", "PROJECTION", "MAX_ROW_BYTES", "MAX_CELLS", "REWRITTEN_BYTES", "UNTOUCHED", "DONE"],
  ...["COURSES", "BODIES", "TURNS", "TRANSACTIONS", "TAKEN", "MAX_COURSES_BYTES", "MAX_BATCH_ROWS", "MAX_BATCH_BYTES"],
] as const;

interface Functions {
  /** For the row at `ROW` and the steps at `PROJECTION`. Gives `UNTOUCHED`, `DONE`, or neither if cells are left. */
  projectRow(length: number): number;
  /** Packs that row at `PACKED`, with the cells that are left as absent ones. Returns where it ends. */
  packRow(): number;
  /** Makes lines of the batch's transactions, and returns the number of the first that it has not taken. */
  takeTransactions(from: number, to: number, splitsUpdates: boolean): number;
  /** Lists at `TAKEN` the courses of those lines, and returns how many there are. */
  sortLines(): number;
}

export type RowKernel = ReturnType<typeof start>;

let kernel: RowKernel | undefined;

/** A thread has one. */
export function rowKernel(): RowKernel {
  kernel ??= start();
  return kernel;
}

function start() {
  const { exports, memory } = instantiate<Functions & Record<(typeof LAYOUT)[number], WasmGlobal>>(binary);
  const layout = Object.fromEntries(LAYOUT.map((name) => [name, exports[name].value]));
  return {
    call: exports as Functions,
    at: layout as Record<(typeof LAYOUT)[number], number>,
    bytes: Buffer.from(memory),
    view: new DataView(memory),
    words: new Int32Array(memory),
  };
}
