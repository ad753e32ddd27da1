import type { Refusal } from "../../base/errors.ts";
import type { SourceConfig } from "../../config/config.ts";
import type { ShapeColumn } from "../../model/change.ts";
import type { ColumnType } from "../../model/column-type.ts";
import { PLAIN, TEXT } from "../../model/row.ts";
import { ANYTHING, NOTHING } from "./forms.ts";

/** Brings one column's cells from a producer's encoding to the canonical text of `column-type.ts`. */
export interface ValueReader {
  /** `literal` tells a bare JSON value from a string. Throws a `Refusal` for what it cannot read for certain. */
  convert(text: string, literal: boolean): string;
  readonly shortcut: Shortcut;
}

/** Which cells the kernel can take without making strings of them. It must come to the same text as `convert`. */
export interface Shortcut {
  /** The form of the cells that are passed on as they are, and their tags if not all will do. See forms.ts. */
  readonly keeps: number;
  readonly tags?: readonly number[] | undefined;
  /** The form of those that it rewrites. */
  readonly rewrites?: number | undefined;
  /** The column's scale, or for a float how many digits it is sure to keep. */
  readonly digits?: number | undefined;
  readonly sentDigits?: number;
  /** Neither holds for a cell that begins, or ends, with these. At most four characters of ASCII are looked at. */
  readonly unlessBeginning?: string;
  readonly unlessEnding?: string;
}

export const AS_IT_IS: Shortcut = { keeps: ANYTHING };
export const NO_SHORTCUT: Shortcut = { keeps: NOTHING };
export const STRING_TAGS = [PLAIN, TEXT];

/** All that is known about the cells to be read. */
export interface Reading {
  readonly type: ColumnType;
  readonly wire: ShapeColumn["wire"];
  readonly dialect: "ticdc" | "tailrace" | undefined;
  readonly source: Pick<SourceConfig, "timeZone" | "debezium">;
  /** Completes "A value of column …". Neither part may quote the value. */
  refusal(problem?: string, cure?: string): Refusal;
}

export const GIVE_SCHEMA = "Give the table's definition with --schema, or as `schema` under [source].";
