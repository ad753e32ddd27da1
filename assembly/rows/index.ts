/** The row kernel: what is done for every cell on its way out. lib/transform/kernel/kernel.ts describes these. */
export { sortLines } from "./lines";
export {
  BODIES,
  COURSES,
  MAX_BATCH_BYTES,
  MAX_BATCH_ROWS,
  MAX_CELLS,
  MAX_COURSES_BYTES,
  MAX_ROW_BYTES,
  PACKED,
  PROJECTION,
  REWRITTEN_BYTES,
  ROW,
  TAKEN,
  TRANSACTIONS,
  TURNS,
} from "./memory";
export { DONE, packRow, projectRow, UNTOUCHED } from "./projection";
export { takeTransactions } from "./transactions";
