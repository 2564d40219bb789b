// Microsoft's parser. Reads {columns, queries}, and writes each query's errors and the columns
// that it names. With no question it writes Kusto's keywords.
require("@kusto/language-service-next/bridge");
require("@kusto/language-service-next/Kusto.Language.Bridge");

const { GlobalState, KustoCode, Symbols, Syntax } = Kusto.Language;
const question = JSON.parse(require("fs").readFileSync(0, "utf8"));

function judge({ columns, queries }) {
  const typed = Object.entries(columns).map(
    ([name, type]) =>
      new Symbols.ColumnSymbol(name, Symbols.ScalarTypes.GetSymbol(type), null, null, null, null),
  );
  const table = new Symbols.TableSymbol.$ctor4("rows", typed);
  const state = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("logs", [table]));
  return queries.map((query) => {
    const code = KustoCode.ParseAndAnalyze(query, state);
    const named = new Set();
    const texts = new Set();
    code.Syntax.WalkNodes((node) => {
      if (node.ReferencedSymbol instanceof Symbols.ColumnSymbol) named.add(node.ReferencedSymbol.Name);
      if (node.Kind === Syntax.SyntaxKind.StringLiteralExpression) texts.add(node.LiteralValue);
    });
    const errors = Bridge.toArray(code.GetDiagnostics()).map((found) => found.Message);
    return { errors, columns: [...named], texts: [...texts] };
  });
}

console.log(JSON.stringify(question ? judge(question) : Bridge.toArray(Syntax.SyntaxFacts.Keywords)));
