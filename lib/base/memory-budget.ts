/**
 * What one round may keep in memory: its input, and its output until that is published.
 * Once something has not fitted, nothing more does, and whoever can do without memory uses disk or storage.
 */
export class MemoryBudget {
  private freeBytes: number;

  constructor(bytes: number) {
    this.freeBytes = bytes;
  }

  get isExhausted(): boolean {
    return this.freeBytes < 0;
  }

  /** Says whether these bytes, with all before them, fit. */
  take(bytes: number): boolean {
    this.freeBytes -= bytes;
    return !this.isExhausted;
  }
}
