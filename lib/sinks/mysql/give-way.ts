import type { Bookmark } from "../sink.ts";
import type { Step } from "./feed.ts";

/**
 * Hands on steps until the bookmark asks to give way, and then up to the end of a transaction. Says whether that was all.
 * The replica's own progress says where to go on, so the mark serves only to time the round.
 */
export async function* untilGivingWay(
  groups: AsyncIterable<readonly Step[]>,
  bookmark: Bookmark,
): AsyncGenerator<readonly Step[], boolean> {
  let [count, mayGoOn] = [0, true];
  for await (const steps of groups) {
    const end = mayGoOn ? -1 : steps.findIndex(({ marks }) => marks);
    yield end < 0 ? steps : steps.slice(0, end + 1);
    if (end >= 0) return false;
    count++;
    if (steps.length > 0) mayGoOn &&= await bookmark.advance(count);
  }
  return true;
}
