import { closest, distance } from "fastest-levenshtein";

/** ` Did you mean "x"?` for the nearest candidate, or nothing if none is near. */
export function suggestion(word: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return "";
  const wanted = word.slice(0, 100).toLowerCase();
  const best = closest(wanted, candidates);
  if (distance(wanted, best) <= Math.max(2, wanted.length / 3)) return ` Did you mean "${best}"?`;
  const longer = candidates.find((candidate) => wanted.length > 3 && candidate.includes(wanted));
  return longer ? ` Did you mean "${longer}"?` : "";
}
