/** An item is in one group for each of its keys. */
export function groups<Item>(items: readonly Item[], keysOf: (item: Item) => readonly unknown[]): Iterable<Item[]> {
  const byKey = new Map<unknown, Item[]>();
  for (const item of items) for (const key of keysOf(item)) if (!byKey.get(key)?.push(item)) byKey.set(key, [item]);
  return byKey.values();
}

/** Sets of items, which joining makes fewer. An item is alone until it is joined. */
export class DisjointSets<Item> {
  private readonly parents = new Map<Item, Item>();

  join(items: readonly Item[]): void {
    for (const item of items) {
      const [root, other] = [this.rootOf(items[0] as Item), this.rootOf(item)];
      if (other !== root) this.parents.set(other, root);
    }
  }

  /** The item that stands for its whole set. */
  rootOf(item: Item): Item {
    const { parents } = this;
    let root = item;
    for (let parent = parents.get(root); parent !== undefined; parent = parents.get(root)) {
      const next = parents.get(parent) ?? parent;
      parents.set(root, next);
      root = next;
    }
    return root;
  }
}

/** For each item, the one list of all that its links lead to. */
export function connected<Item>(items: readonly Item[], linksOf: (item: Item) => string[]): Map<Item, Item[]> {
  const sets = new DisjointSets<Item>();
  for (const linked of groups(items, linksOf)) sets.join(linked);
  const lists = [...groups(items, (item) => [sets.rootOf(item)])];
  return new Map(lists.flatMap((list) => list.map((item) => [item, list])));
}
