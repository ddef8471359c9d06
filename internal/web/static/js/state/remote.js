/** The shortest pause between two readings of one thing. */
const REST_MS = 1000;
/** The pause is also this many times as long as the reading took, so that a large one does not keep the host busy. */
const REST_FACTOR = 4;

/**
 * Something that a screen reads from the host. A view says at each render what it wants,
 * and an answer to what it no longer wants is dropped.
 * @template T
 */
export class Remote {
  /** @type {T | undefined} */
  value;
  /** @type {unknown} Why the last reading failed. An earlier value stays. */
  error;
  /** @type {{key: string, read: () => Promise<T>, stamp: unknown, resting: boolean} | undefined} */
  #wanted;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /**
   * @param {string} key Names the thing. With another key, the value is forgotten.
   * @param {() => Promise<T>} read
   * @param {unknown} [stamp] Changes when the thing may have, which has it read again.
   */
  want(key, read, stamp) {
    const before = this.#wanted;
    if (before?.key === key && (before.resting || before.stamp === stamp)) return;
    if (before?.key !== key) this.value = this.error = undefined;
    void this.#read({ key, read, stamp, resting: true });
  }

  /** Reads it again now. */
  async retry() {
    if (this.#wanted) await this.#read({ ...this.#wanted, resting: true });
  }

  /** @param {{key: string, read: () => Promise<T>, stamp: unknown, resting: boolean}} wanted */
  async #read(wanted) {
    const started = performance.now();
    this.#wanted = wanted;
    const outcome = await wanted.read().then((value) => ({ value, error: undefined }), (error) => ({ error }));
    if (this.#wanted !== wanted) return;
    Object.assign(this, outcome);
    this.#changed();
    setTimeout(() => {
      wanted.resting = false;
      this.#changed();
    }, Math.max(REST_MS, REST_FACTOR * (performance.now() - started)));
  }
}
