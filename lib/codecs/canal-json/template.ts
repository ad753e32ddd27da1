/** The messages of rows.ts as a template, which the kernel fills in. */
import { AT_MOST, COMMIT_MS, COMMIT_TS, FIXED_TEXT, JSON_CELL, OLD_CELL, OLD_END, SEQ } from "../field-styles.ts";
import type { JsonKey } from "../json.ts";
import { forEachKind, type LineTemplate, NO_TEXT, type TemplateField } from "../lines.ts";
import type { CanalJsonOptions } from "./options.ts";
import type { Widening } from "./types.ts";

/** Column names come from records, and the kernel's room for them is fixed. */
const MAX_MIDDLE_BYTES = 1 << 20;

interface Member {
  readonly cell: number;
  readonly key: JsonKey;
  readonly widening: Widening | undefined;
  readonly numbering: unknown;
}

/** `middle` is for a row of which no column is widened. `undefined` where a message has to be thought about. */
export function canalTemplate(
  options: CanalJsonOptions,
  openings: LineTemplate["openings"],
  middle: Buffer,
  members: readonly Member[],
): LineTemplate | undefined {
  if (options.onlyUpdatedColumns || options.deleteOnlyKey || members.some(({ numbering }) => numbering))
    return undefined;
  if (members.length === 0 || middle.length > MAX_MIDDLE_BYTES) return undefined;
  const keys = members.map(({ cell, key }, at) => ({ cell, text: Buffer.from(`${at > 0 ? "," : "[{"}${key.text}`) }));
  const fields: TemplateField[] = [
    ...members.flatMap(({ cell, widening }) => (widening ? { style: AT_MOST, cell, text: widening.signedMax } : [])),
    { style: COMMIT_MS },
    { style: FIXED_TEXT, text: middle, isRepeated: true },
    ...keys.map((key) => ({ style: OLD_CELL, ...key })),
    { ...fixed("}]"), style: OLD_END },
    fixed(',"data":'),
    ...keys.map((key) => ({ style: JSON_CELL, ...key })),
    fixed("}]"),
    ...(options.tidbExtension ? [fixed(',"_tidb":{"commitTs":'), { style: COMMIT_TS }, fixed("}")] : []),
    ...(options.includeSeq ? [fixed(',"_seq":'), { style: SEQ }] : []),
    fixed("}"),
  ];
  return { openings, fields, closings: forEachKind(NO_TEXT), delimiter: NO_TEXT, nullMarker: NO_TEXT };
}

function fixed(text: string): TemplateField {
  return { style: FIXED_TEXT, text: Buffer.from(text) };
}
