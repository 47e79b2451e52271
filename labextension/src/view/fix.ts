/** One fix: its diff, its buttons, and what was checked. */
import { CellEdit, DiffLine, Fix, FixId } from '../protocol';
import { Child, element, prose, Status, withAttributes } from './dom';
import { Editor, Host } from './host';

/** A fix without an `id` changes a file, and is only shown. */
export function renderFix(fix: Fix, id: FixId | null, host: Host): HTMLElement {
  const status = new Status();
  const labelled = !id || fix.rerun.length > 1 || fix.edits.length > 1;
  const copyButton = (edit: CellEdit, label: string): HTMLElement =>
    status.button(label, 'button', () =>
      status.copy(edit.source, `Copied the corrected text of ${edit.label ?? 'the cell'}.`)
    );
  const copies = id
    ? fix.edits.map(edit => copyButton(edit, fix.edits.length > 1 ? `Copy ${edit.label ?? 'cell'}` : 'Copy'))
    : [];
  const editing = id && host.editor ? editingButtons(fix, id, host.editor, status) : [];
  return withAttributes(
    element(
      'section',
      'fix',
      element(
        'div',
        'fix-head',
        element('strong', '', ...prose(fix.title)),
        element('div', 'actions', ...editing, ...copies)
      ),
      ...fix.edits.map(edit => renderDiff(edit, labelled)),
      element('p', 'check', ...verdict(fix), ' ', ...prose(fix.cost ?? '')),
      status.node
    ),
    { 'aria-label': `Fix: ${fix.title}` }
  );
}

function editingButtons(fix: Fix, id: FixId, editor: Editor, status: Status): HTMLElement[] {
  const safe = fix.safe_to_run !== false;
  const run = status.button('Apply and run', safe ? 'button primary' : 'button', () => editor.apply(id, true));
  const apply = status.button('Apply', safe ? 'button' : 'button primary', () => editor.apply(id, false));
  const undo = status.button('Undo', 'button', () => {
    editor.undo();
    status.say('Undone. The kernel keeps what has run, so run the cells again if you need to.');
  });
  const update = (): void => {
    const applied = editor.applied();
    const mine = applied?.fix.finding === id.finding && applied.fix.fix === id.fix;
    const hadFocus = [run, apply, undo].some(button => button === document.activeElement);
    run.hidden = apply.hidden = mine;
    undo.hidden = !mine;
    status.say(mine ? applied.outcome : '');
    if (hadFocus) {
      (mine ? undo : run).focus();
    }
  };
  update();
  editor.watch(undo, update);
  return safe ? [run, apply, undo] : [apply, run, undo];
}

function verdict(fix: Fix): Child[] {
  const text = fix.check ?? (fix.checked ? 'Checked.' : 'Not checked.');
  const [lead = ''] = /^(Not checked|Checked)/.exec(text) ?? [];
  const mark = element('span', fix.checked ? 'checked' : 'unchecked', fix.checked ? '✓ ' : '? ', lead);
  return [mark, ...prose(text.slice(lead.length))];
}

function renderDiff(edit: CellEdit, labelled: boolean): HTMLElement {
  if (!edit.diff) {
    return element('pre', 'excerpt', edit.source);
  }
  const indents = edit.diff.filter(line => line.text.trim()).map(line => line.text.search(/\S/));
  const margin = indents.length ? Math.min(...indents) : 0;
  const place = `${edit.label ?? 'cell'}, line ${edit.diff[0]?.line ?? 1}`;
  return element(
    'div',
    'diff',
    labelled && element('div', 'diff-place', place),
    ...edit.diff.map(line => renderLine(line, margin))
  );
}

function renderLine(line: DiffLine, margin: number): HTMLElement {
  const characters = Array.from(line.text);
  const parts: Child[] = [];
  let done = margin;
  for (const [start, stop] of line.changed) {
    parts.push(
      characters.slice(done, start).join(''),
      element('mark', '', characters.slice(Math.max(start, done), stop).join(''))
    );
    done = Math.max(done, stop);
  }
  const added = line.sign === '+';
  const sign = withAttributes(element('span', 'sign', added ? '+' : '−'), {
    role: 'img',
    'aria-label': added ? 'added' : 'removed'
  });
  return element(
    'div',
    added ? 'line added' : 'line removed',
    sign,
    element('code', '', ...parts, characters.slice(done).join(''))
  );
}
