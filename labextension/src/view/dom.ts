/** Building DOM from text. Nothing here parses HTML, so a user's strings stay strings. */
import { Location } from '../protocol';
import { Host } from './host';

export type Child = Node | string | null | undefined | false;

export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  classes: string,
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const node = document.createElement(tag);
  node.classList.add(
    ...classes
      .split(' ')
      .filter(Boolean)
      .map(name => `tscope-${name}`)
  );
  node.append(...children.filter((child): child is Node | string => Boolean(child)));
  return node;
}

export function withAttributes<E extends Element>(node: E, attributes: Record<string, string | number>): E {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, String(value)));
  return node;
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Node[]): SVGElement {
  const node = withAttributes(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes);
  node.append(...children);
  return node;
}

/** A message, with what stands in backticks as code. */
export function prose(text: string): Child[] {
  return text.split('`').map((part, position) => (position % 2 ? element('code', '', part) : part));
}

export function folded(title: string, content: () => Child[]): HTMLElement {
  const details = element('details', 'fold', element('summary', '', ...prose(title)));
  details.addEventListener('toggle', () => details.append(element('div', 'stack', ...content())), { once: true });
  return details;
}

export function table(columns: string[], rows: HTMLElement[]): HTMLElement {
  const headings = columns.map(name => withAttributes(element('th', '', name), { scope: 'col' }));
  return element('table', 'table', element('thead', '', element('tr', '', ...headings)), element('tbody', '', ...rows));
}

/** A line that says what came of the user's last action. Screen readers announce it. */
export class Status {
  readonly node = withAttributes(element('div', 'status'), { role: 'status' });

  say(text: string, isProblem = false): void {
    this.node.replaceChildren(...(text ? [element('span', isProblem ? 'problem' : '', ...prose(text))] : []));
  }

  async attempt(action: () => unknown): Promise<void> {
    try {
      await action();
    } catch (error) {
      this.say(error instanceof Error ? error.message : String(error), true);
    }
  }

  button(label: string, classes: string, action: () => unknown): HTMLButtonElement {
    const button = withAttributes(element('button', classes, label), { type: 'button' });
    button.addEventListener('click', () => {
      this.say('');
      void this.attempt(action);
    });
    return button;
  }

  async copy(text: string, done: string): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      this.say(done);
    } catch {
      // Pages without HTTPS, and some frames, have no clipboard.
      const field = withAttributes(element('textarea', 'manual-copy', text), {
        readonly: '',
        'aria-label': 'Text to copy'
      });
      this.node.replaceChildren('The browser refused the clipboard. Copy it from here:', field);
      field.select();
    }
  }
}

export interface Context {
  host: Host;
  status: Status;
}

export function locationLink(location: Location | null | undefined, { host, status }: Context): Child {
  if (!location) {
    return null;
  }
  const text = `${location.label}, line ${location.line}`;
  const editor = host.editor;
  return editor && location.cell_id
    ? status.button(text, 'link', () => editor.reveal(location))
    : element('span', 'muted place', text);
}
