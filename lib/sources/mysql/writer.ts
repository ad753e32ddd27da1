import type { Semantics, Writer } from "../producer.ts";
import { AS_IT_IS } from "../values/reader.ts";

const FULL_IMAGES = "binlog_row_image=FULL";
const SEMANTICS: Semantics = { splitsKeyChanges: false, wholeRowsAdvice: FULL_IMAGES, beforeImagesAdvice: FULL_IMAGES };

/** What Tailrace reads from the server is canonical before it is logged. */
export const mysql: Writer = {
  valueReader: () => ({ shortcut: AS_IT_IS, convert: (text) => text }),
  semantics: () => SEMANTICS,
};
