/** An item is in one group for each of its keys. */
export function groups<Item>(items: readonly Item[], keysOf: (item: Item) => readonly unknown[]): Iterable<Item[]> {
  const byKey = new Map<unknown, Item[]>();
  for (const item of items) for (const key of keysOf(item)) if (!byKey.get(key)?.push(item)) byKey.set(key, [item]);
  return byKey.values();
}

/** For each item, the one list of all that its links lead to. */
export function connected<Item>(items: readonly Item[], linksOf: (item: Item) => string[]): Map<Item, Item[]> {
  const lists = new Map(items.map((item) => [item, [item]]));
  for (const [first, ...others] of groups(items, linksOf)) {
    for (const other of others) {
      const pair = [lists.get(first as Item), lists.get(other)] as [Item[], Item[]];
      const [short, long] = pair.sort((a, b) => a.length - b.length);
      if (short === long) continue;
      for (const item of short) {
        long.push(item);
        lists.set(item, long);
      }
    }
  }
  return lists;
}
