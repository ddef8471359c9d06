import { Composer } from '../static/js/state/composer.js';
import { Drafts } from '../static/js/state/drafts.js';
import { Outbox } from '../static/js/state/outbox.js';

const OFFER = {
  commands: [
    { name: 'compact' },
    { name: 'goal', input: { images: true, files: true } },
    { name: 'go' },
    { name: 'model', input: { images: false } },
  ],
  models: [{ name: 'other' }],
  limits: { maxTextBytes: 100, images: { maxImages: 2, maxImageBytes: 10, maxMessageBytes: 15 }, files: { maxFiles: 1, maxFileBytes: 5 } },
};

/** Lets every promise that can settle do so. */
export const settle = () => new Promise(setImmediate);

export const file = (name, size = 1, type = 'image/png') => ({ name, size, type });

/** A page's state over a shelf in memory. Each request waits in `requests` for the test to answer it. */
export function rig(records = new Map(), images = new Set()) {
  const page = { records, images, requests: [], notices: [], unused: [], popups: 0, busy: false };
  const shelf = {
    read: (key) => structuredClone(records.get(key)),
    readAll: (prefix) => [...records.keys()].filter((key) => key.startsWith(prefix)).reverse().map(shelf.read),
    write: (key, value) => Boolean(records.set(key, structuredClone(value))),
    remove: (key) => records.delete(key),
    putImage: (id) => images.add(id),
    dropImage: (id) => images.delete(id),
    upload: async ({ name, type }) => ({ name, mediaType: type }),
  };
  const route = (name) => (...args) => new Promise((resolve, reject) => {
    page.requests.push({ name, sessionId: name === 'create' ? undefined : args[0], ...args[name === 'create' ? 0 : 1], silenceMs: args[2], resolve, reject });
  });
  const api = { create: route('create'), prompt: route('prompt'), command: route('command') };
  const notify = (text) => page.notices.push(text);
  const drafts = new Drafts(shelf);
  const open = (id) => (composer.sessionId = id);
  const outbox = new Outbox({ api, shelf, drafts, changed() {},
    moved: (from, to) => composer.sessionId === from && open(to), refused: (_, why) => notify(why), unused: (id) => page.unused.push(id) });
  const composer = new Composer({ shelf, drafts, outbox, notify, open, review() {}, busy: () => page.busy, chooseModel: () => page.popups++ });
  Object.assign(composer, { offer: OFFER, sessionId: 's' });
  outbox.resume();

  return Object.assign(page, {
    shelf, drafts, outbox, composer,
    draft: () => [composer.draft.text, ...composer.draft.images.map(({ name }) => name)],
    send(text, mode = 'queue') {
      composer.type(text);
      composer.submit(mode);
      return settle();
    },
    answer(value) {
      const request = page.requests.at(-1);
      (value instanceof Error ? request.reject : request.resolve)(value);
      return settle();
    },
  });
}
