/** An image of a late row is superseded once a newer change to any of the same key values has been delivered. */
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Image } from "../../model/change.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { isAtOdds } from "../statements.ts";
import { KeyValues } from "./key-values.ts";
import type { Verdict } from "./verdict.ts";

interface LateImage {
  readonly verdict: Verdict;
  readonly image: Image;
}

export class Supersession {
  private readonly rows: readonly Verdict[];
  private readonly keyValues: KeyValues;
  /** Built only once a newer change turns up, which in a first load is never. */
  private byKeyValue: Map<string, LateImage[]> | undefined;

  constructor(rows: readonly Verdict[], catalog: Catalog) {
    this.rows = rows;
    this.keyValues = new KeyValues(catalog);
  }

  consider(delivered: LoggedChange): void {
    this.byKeyValue ??= this.index();
    for (const { image, value } of this.keyValues.of(delivered, "supersedes")) {
      const images = this.byKeyValue.get(value);
      for (const { verdict } of images ?? []) verdict.unordered ||= isAtOdds(verdict.change, delivered);
      const outdated = images?.filter((late) => late.verdict.isOlderThan(late.image, delivered, image));
      if (!images || !outdated?.length) continue;
      const isUnsettled = !this.keyValues.settlesRow(delivered);
      for (const late of outdated) {
        late.verdict.superseded[late.image] = true;
        late.verdict.mayStillMatter ||= isUnsettled || late.verdict.isCloseTo(delivered);
      }
      // What is settled is dropped, so that a busy key is not gone through again for each newer change.
      const open = images.filter((late) => !late.verdict.superseded[late.image]);
      this.byKeyValue.set(value, open);
    }
  }

  private index(): Map<string, LateImage[]> {
    const index = new Map<string, LateImage[]>();
    for (const verdict of this.rows) {
      if (verdict.duplicate) continue;
      for (const { image, value } of this.keyValues.of(verdict.change, "yields")) {
        const others = index.get(value);
        if (others) others.push({ verdict, image });
        else index.set(value, [{ verdict, image }]);
      }
    }
    return index;
  }
}
