/** Always: `rows + unreadable = delivered + filtered + duplicates + quarantined`. Changes still held are in none. */
export interface Counts {
  /** Kinesis records read. */
  records: number;
  /** Row changes in them, before splitting. */
  rows: number;
  /** Messages that could not be decoded, so that their rows cannot be counted. */
  unreadable: number;
  /** Messages that carry no row: DDL, watermarks, heartbeats, tombstones. */
  control: number;
  delivered: number;
  filtered: number;
  duplicates: number;
  /** Still in quarantine: a redrive takes rows out of it and gives them another outcome. */
  quarantined: number;
  /** Rows that arrived after later ones had gone out. They also have one of the outcomes above. */
  late: number;
  /** Transactions too large to deliver whole. */
  cut: number;
  /** New thresholds set after a duplicate-key error. */
  restarts: number;
}

export function noCounts(): Counts {
  return {
    records: 0,
    rows: 0,
    unreadable: 0,
    control: 0,
    delivered: 0,
    filtered: 0,
    duplicates: 0,
    quarantined: 0,
    late: 0,
    cut: 0,
    restarts: 0,
  };
}

export function addCounts(base: Counts, more: Partial<Counts>): Counts {
  const sum = { ...base };
  for (const [name, count] of Object.entries(more)) sum[name as keyof Counts] += count;
  return sum;
}
