/** The wavy line under the failing expression. It goes as soon as the cell changes. */
import { StateEffect, StateField } from '@codemirror/state';
import { Decoration, DecorationSet, EditorView } from '@codemirror/view';
import { Cell } from '@jupyterlab/cells';
import { CodeMirrorEditor } from '@jupyterlab/codemirror';
import { Location } from '../protocol';

const setMarks = StateEffect.define<DecorationSet>();
const mark = Decoration.mark({ class: 'tscope-underline' });
const marks = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (current, change) =>
    change.effects.find(effect => effect.is(setMarks))?.value ?? (change.docChanged ? Decoration.none : current),
  provide: field => EditorView.decorations.from(field)
});

function viewOf(cell: Cell): EditorView | undefined {
  return (cell.editor as CodeMirrorEditor | null)?.editor;
}

/** The kernel counts code points, and the editor UTF-16 units. */
function offsets(view: EditorView, place: Location): [number, number] | null {
  const { doc } = view.state;
  const offset = (line: number, column: number): number =>
    doc.line(line).from + Array.from(doc.line(line).text).slice(0, column).join('').length;
  return place.line >= 1 && place.end_line <= doc.lines
    ? [offset(place.line, place.column), offset(place.end_line, place.end_column)]
    : null;
}

export async function underline(cell: Cell, place: Location, focus: string): Promise<void> {
  await cell.ready;
  const view = viewOf(cell);
  const span = view && offsets(view, place);
  // The cell may have been edited since it ran.
  if (view && span && span[0] < span[1] && view.state.sliceDoc(...span).split('\n')[0] === focus.split(/\r?\n/)[0]) {
    if (!view.state.field(marks, false)) {
      view.dispatch({ effects: StateEffect.appendConfig.of(marks) });
    }
    view.dispatch({ effects: setMarks.of(Decoration.set(mark.range(...span))) });
  }
}

export function removeUnderline(cell: Cell): void {
  const view = cell.isDisposed ? undefined : viewOf(cell);
  if (view?.state.field(marks, false)?.size) {
    view.dispatch({ effects: setMarks.of(Decoration.none) });
  }
}

export function select(cell: Cell, place: Location): void {
  const view = viewOf(cell);
  const span = view && offsets(view, place);
  if (view && span) {
    view.dispatch({ selection: { anchor: span[0], head: span[1] }, scrollIntoView: true });
    view.focus();
  }
}
