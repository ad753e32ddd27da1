/**
 * A change's step. `source.row` counts the rows of one statement, which is enough until a compressed transaction puts
 * all its statements at one position. `total_order` counts through the transaction, also across a restart, and leaves
 * out what the connector filters.
 */
import type { Numbering } from "../../model/change.ts";
import { UNNUMBERED } from "../../model/position.ts";
import { fieldOf, isObject } from "../decoding/envelope.ts";
import type { Envelope } from "../json/templates.ts";

type StepReader = (hasGtid: boolean) => { step: number; numbering: Numbering };

/** The delete and the create of a key change share a row number, so `half` puts the create second. */
export function stepReader(payload: Envelope, source: Envelope, half: 0 | 1) {
  const transaction = isObject(payload.transaction) ? payload.transaction : {};
  const [total, ofTable] = [fieldOf(transaction, "total_order"), fieldOf(transaction, "data_collection_order")];
  const [row, micros, millis] = [fieldOf(source, "row"), fieldOf(payload, "ts_us"), fieldOf(payload, "ts_ms")];
  const stepOf: StepReader = (hasGtid) => {
    const order = total?.integer();
    if (order) {
      const tableStep = (ofTable?.integer() || order) - 1;
      const numbering = { hasGtid, hasPrevious: order > 1, hasNext: false, tableStep, sentUs: undefined };
      return { step: order - 1, numbering };
    }
    const number = row?.integer();
    const sentUs = micros?.integer() ?? (millis?.integer() ?? 0) * 1000;
    const numbering = { hasGtid, hasPrevious: false, hasNext: false, tableStep: undefined, sentUs };
    return { step: number === undefined ? UNNUMBERED : number * 2 + half, numbering };
  };
  return { stepOf, stepFields: { order: total, tableOrder: ofTable, step: row, sentUs: micros, sentMs: millis } };
}
