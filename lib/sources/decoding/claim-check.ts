import { Refusal } from "../../base/errors.ts";

/** For a message that stands in for a larger one. Taken as a row, it would blank all columns but the key. */
export function keyOnly(): Refusal {
  return new Refusal(
    "TiCDC or Tailrace sent only the key of a row that was too large for its queue. " +
      "Raise its max-message-bytes, turn off its large-message-handle, and write the row again.",
  );
}
