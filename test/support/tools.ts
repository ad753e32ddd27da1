import { motoTools, mysqlTools } from "../../scripts/toolchain.mjs";

/** Installed before any test starts, so that no two of them do it at once. */
export function setup() {
  mysqlTools();
  motoTools();
}
