/** Advice that several producers share. */
import type { Semantics } from "./producer.ts";

export const SCHEMA = "give Tailrace the output of mysqldump --no-data, with --schema or as `schema` under [source]";
export const FULL_ROWS = "in MySQL: binlog_row_image=FULL";

/** For producers that pass on the row images that the binlog holds. */
export const BINLOG_IMAGES: Pick<Semantics, "wholeRowsAdvice" | "beforeImagesAdvice"> = {
  wholeRowsAdvice: "binlog_row_image=FULL, and no columns left out",
  beforeImagesAdvice: FULL_ROWS,
};
