/** TiCDC's watermarks, on which Tailrace also sends the boundaries of loads. */
import type { Change, Provenance, Shape, Watermark } from "../../model/change.ts";
import type { Field } from "../json/field.ts";
import { tableShape } from "./changes.ts";

const RELOADED =
  "The Tailrace that sends it has loaded it again, and rows that the load no longer had have not been removed here. " +
  "No later load removes them: compare it with `tailrace verify`.";

/** A load's rows come as ordinary inserts, so the end of any but the first says that the table may have too many. */
export function watermarkChanges(
  format: Shape["format"],
  from: Provenance & Pick<Watermark, "position">,
  load: Field | undefined,
): Change[] {
  const watermark: Watermark = { kind: "watermark", ...from };
  const { phase, first, database, table } = Object(load?.json());
  if (phase !== "end" || first || typeof database !== "string" || typeof table !== "string") return [watermark];
  const shape = tableShape(format, database, table);
  return [{ kind: "notice", shape, cause: "load", reason: RELOADED, lapses: false, ...from }, watermark];
}
