// Runs in every page before its own scripts.

addEventListener('securitypolicyviolation', ({ violatedDirective, blockedURI }) => {
  throw new Error(`${violatedDirective} blocked ${blockedURI}`);
});

const all = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());

// This comes before the page's own listener, which holds some clicks back.
addEventListener('click', ({ target, isTrusted }) => {
  if (isTrusted && globalThis.probe.aimed) globalThis.probe.landing = globalThis.probe.aimed.contains(target) ? 'held' : `missed, and hit ${target.outerHTML.slice(0, 200)}`;
}, true);

const sockets = [];
globalThis.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    sockets.push(this);
  }
};

globalThis.XMLHttpRequest = class extends XMLHttpRequest {
  open(method, url) {
    if (method !== 'GET' && !url.endsWith('markdown')) globalThis.probe.writes++;
    super.open(method, url);
  }
};

globalThis.probe = {
  /** How many requests the page has made that change something. */
  writes: 0,
  /** Makes the sockets that are open lose all that they get from now on. */
  deafen: () => sockets.forEach((socket) => (socket.onmessage = null)),
  all,
  texts: (selector) => all(selector).map((node) => node.innerText),

  /** Resolves at the first frame in which a condition holds. */
  until: (holds) => new Promise((resolve) => {
    const check = () => (holds() ? resolve(true) : requestAnimationFrame(check));
    check();
  }),

  /** Whether a selector matches one visible element for each text, each holding its text. */
  shows(selector, texts) {
    const found = this.texts(selector);
    return found.length === texts.length && texts.every((text, i) => found[i].includes(text));
  },

  /** The middle of an element, once it is at rest and a click there would reach it and act. */
  async aim(selector) {
    const { takesClick } = await import(new URL('static/js/ui/clicks.js', location.href));
    let point;
    await this.until(() => {
      const [node] = all(selector);
      node?.scrollIntoView({ block: 'nearest' });
      const box = node?.getBoundingClientRect();
      const before = String(point);
      point = box && [box.x + box.width / 2, box.y + box.height / 2];
      this.aimed = node;
      return point && String(point) === before && !node.disabled && node.contains(document.elementFromPoint(...point))
        && takesClick(node, { clientX: point[0], clientY: point[1], timeStamp: performance.now() });
    });
    this.landing = '';
    this.aimed.addEventListener('click', () => (this.landing = ''), { once: true });
    return point;
  },

  /**
   * From the next Enter on, notes where a message is after every mutation and in
   * every frame. A place is noted when it differs from the last.
   */
  track(text) {
    const trail = (this.trail = []);
    const note = () => {
      const copies = all('.message').filter((node) => node.textContent.includes(text));
      const place = copies.map((node) => node.closest('.rows, .queued, .steering').classList.value.replace('dock ', '')).join('+') || 'nowhere';
      if (trail.at(-1) !== place) trail.push(place);
    };
    addEventListener('keydown', () => {
      new MutationObserver(note).observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
      void this.until(note);
    }, { once: true });
  },

  /** Reports whether the browser would go on to insert the text. */
  paste(name, base64, text = '') {
    const clipboardData = new DataTransfer();
    clipboardData.setData('text/plain', text);
    clipboardData.items.add(new File([Uint8Array.fromBase64(base64)], name, { type: 'image/jpeg' }));
    return document.activeElement.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true }));
  },

  /** Makes the page's long time-outs pass twenty times as fast. */
  hurry() {
    const real = setTimeout;
    globalThis.setTimeout = (run, ms) => real(run, ms >= 20_000 && ms < 30_000 ? ms / 20 : ms);
  },

  /** Puts the page's clock ahead. */
  advance(ms) {
    globalThis.Date = class extends Date {
      constructor(...given) {
        super(...(given.length ? given : [Date.now()]));
      }
      static now = () => performance.timeOrigin + performance.now() + ms;
    };
  },

  /** Whether leaving the page now would make the browser ask first. */
  unsaved: () => !dispatchEvent(new Event('beforeunload', { cancelable: true })),
};
