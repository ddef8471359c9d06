/** @import {Agent, Model} from '../types.js' */
/** @import {Child} from './dom.js' */
import { formatCount } from '../format.js';
import { explain } from '../host/request.js';
import { t } from '../strings.js';
import { button, iconButton, oneAtATime } from './controls.js';
import { arrowKeys, h, setText, show } from './dom.js';
import { icon } from './icons.js';

/**
 * Opens a modal dialog, which the browser closes on Escape, and after which it restores the focus.
 * @param {string} look
 * @param {string} label
 * @param {Child[]} children
 */
function modal(look, label, ...children) {
  const node = h('dialog', { class: look, 'aria-label': label }, ...children);
  node.addEventListener('close', () => node.remove());
  // A drag that began inside, as when selecting text, ends in a click on the dialog itself.
  let pressedOutside = false;
  node.addEventListener('mousedown', (event) => {
    pressedOutside = event.target === node;
    // The second press of the double-click that opened it would take the focus from its field.
    if (pressedOutside) event.preventDefault();
  });
  node.addEventListener('click', ({ target }) => pressedOutside && target === node && node.close());
  document.body.append(node);
  node.showModal();
  return node;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.remove();
}

/**
 * @param {{title: string, action: string, look: string}} words
 * @param {HTMLElement} body
 * @param {() => unknown} done Is called when the user confirms. If it fails, the dialog stays and says why.
 */
export function form({ title, action, look }, body, done) {
  const problem = h('p', { class: 'problem', role: 'alert' });
  const submit = oneAtATime(async () => {
    try {
      await done();
      node.close();
    } catch (error) {
      setText(problem, explain(error));
    }
  });
  const actions = h('div', { class: 'actions' }, button(t('cancel'), () => node.close()), h('button', { class: `button ${look}` }, action));
  const node = modal('sheet', title, h('form', {}, h('h2', {}, title), body, problem, actions));
  node.addEventListener('submit', (event) => {
    event.preventDefault();
    void submit();
  });
}

/**
 * @param {string} title
 * @param {string} text
 * @param {string} action
 * @param {() => unknown} done
 */
export function confirm(title, text, action, done) {
  form({ title, action, look: 'danger' }, h('p', {}, text), () => void done());
}

/**
 * @param {string} title
 * @param {(title: string) => Promise<unknown>} save
 */
export function askTitle(title, save) {
  const input = h('input', { class: 'field', value: title, required: true, pattern: '.*\\S.*', title: t('title.blank'), 'aria-label': t('title') });
  form({ title: t('rename'), action: t('save'), look: 'primary' }, input, () => save(input.value.trim()));
  input.select();
}

/**
 * Offers a list of choices, and closes at the first that is picked.
 * @param {string} title
 * @param {{value: string, name: string, facts?: string}[]} choices
 * @param {string | undefined} current
 * @param {(value: string) => unknown} done
 */
export function choose(title, choices, current, done) {
  const buttons = choices.map(({ value, name, facts }) => {
    const pick = () => {
      node.close();
      done(value);
    };
    return h('button', { type: 'button', class: 'choice', value, autofocus: value === current, 'aria-pressed': String(value === current), onclick: pick },
      h('strong', {}, name), h('small', { dir: 'auto' }, facts), icon('check'));
  });
  const node = modal('sheet choices', title, h('div', {}, h('h2', {}, title), ...buttons));
  arrowKeys(node, '.choice');
}

/**
 * @param {Model[]} models
 * @param {string | undefined} current
 * @param {(name: string) => unknown} done
 */
export function modelPopup(models, current, done) {
  choose(t('chooseModel'), models.map(({ name, images, contextWindow }) => {
    const facts = [images === false && t('textOnly'), images && t('takesImages'), contextWindow && t('context', { count: formatCount(contextWindow) })];
    return { value: name, name, facts: facts.filter(Boolean).join(' · ') };
  }), current, done);
}

/**
 * @param {Agent[]} agents
 * @param {string} current
 * @param {(name: string) => unknown} done
 */
export function agentPopup(agents, current, done) {
  const choices = agents.map(({ name, title, version, description }) =>
    ({ value: name, name: title || name, facts: [`v${version}`, description?.slice(0, 120)].filter(Boolean).join(' · ') }));
  choose(t('chooseAgent'), [{ value: '', name: t('noAgent'), facts: t('noAgent.hint') }, ...choices], current, done);
}

/**
 * @param {{src: string, alt: string}[]} images
 * @param {number} index
 */
export function lightbox(images, index) {
  const image = h('img');
  const caption = h('p');
  /** @param {number} step */
  const turn = (step) => {
    index = (index + step + images.length) % images.length;
    Object.assign(image, images[index]);
    setText(caption, images.length > 1 ? `${image.alt} · ${index + 1} / ${images.length}` : image.alt);
  };
  const arrows = [iconButton('previous', t('previous'), () => turn(-1)), iconButton('next', t('next'), () => turn(1))];
  for (const arrow of arrows) {
    show(arrow, images.length > 1);
    arrow.dataset.repeats = '';
  }
  turn(0);
  const node = modal('lightbox', t('image'), iconButton('close', t('close'), () => node.close()), image, caption, ...arrows);
  node.addEventListener('keydown', ({ key }) => turn({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0));
}
