import type { Operation } from "../../model/change.ts";
import type { Row } from "../../model/row.ts";

export interface LakeRow {
  readonly kind: Operation;
  /** 0 in a lake written without it. */
  readonly commitTs: bigint;
  readonly before?: Row | undefined;
  readonly after?: Row | undefined;
  readonly partial?: boolean;
}
