package script

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/go-json-experiment/json/jsontext"
)

// realm is the JavaScript world of one item. No two items share one, so none
// can leave anything behind for the next.
type realm struct {
	vm *goja.Runtime
}

func newRealm(s Script, item Item) realm {
	vm := goja.New()
	vm.SetMaxCallStackSize(maxCalls)
	vm.SetParserOptions(parser.WithDisableSourceMaps) // or eval could name a file to read
	vm.SetTimeSource(func() time.Time { return s.Now })
	vm.SetRandSource(rand.New(rand.NewChaCha8(sha256.Sum256([]byte(s.Seed + ":" + item.Tenant + ":" + item.ID)))).Float64) //nolint:gosec // it must repeat
	return realm{vm}
}

// parse follows only the source map that is inside the code.
func parse(code string) (*goja.Program, error) {
	tree, err := goja.Parse("migration.js", code, parser.WithSourceMapLoader(func(string) ([]byte, error) { return nil, nil }))
	if err != nil {
		return nil, err
	}
	return goja.CompileAST(tree, false)
}

// run loads the script and, unless item is nil, migrates it.
func (r realm) run(program *goja.Program, item *Item, json *jsontext.Decoder) (answer reply) {
	// A getter or toJSON is script too, and may throw. Only a call from JavaScript catches all that.
	var err error
	guarded, _ := goja.AssertFunction(r.vm.ToValue(func(goja.FunctionCall) goja.Value {
		var migrate goja.Callable
		if answer.Type, migrate, err = r.load(program); err == nil && item != nil {
			answer.Result, err = r.migrate(migrate, *item, json)
		}
		return nil
	}))
	if _, thrown := guarded(goja.Undefined()); thrown != nil || err != nil {
		return reply{Result: Result{Failure: r.describe(cmp.Or(thrown, err))}}
	}
	return answer
}

func (r realm) load(program *goja.Program) (itemType string, migrate goja.Callable, err error) {
	if _, err := r.vm.RunProgram(program); err != nil {
		return "", nil, err
	}
	exports, ok := r.vm.Get(exportsName).(*goja.Object)
	if !ok || !goja.IsString(exports.Get("type")) {
		return "", nil, errors.New(`the script does not name its items; add a line such as: export const type = "Page"`)
	}
	if migrate, ok = goja.AssertFunction(exports.Get("migrate")); !ok {
		return "", nil, errors.New("the script has no function to run; add: export function migrate(item) { … }")
	}
	return exports.Get("type").String(), migrate, nil
}

func (r realm) migrate(migrate goja.Callable, item Item, json *jsontext.Decoder) (Result, error) {
	out := reader{item: item, room: maxOutput, plain: Fields{}}
	fields := r.vm.NewObject()
	for _, name := range slices.Sorted(maps.Keys(item.Fields)) {
		value, err := decoder{r.vm, json}.decode(item.Fields[name])
		if err != nil {
			return Result{}, fmt.Errorf("field %.300q: %w", name, err)
		}
		if plain, err := encode(nil, value, maxOutput, 0); err == nil && !slices.Equal(plain, item.Fields[name]) {
			out.plain[name] = plain
		}
		define(fields, name, value)
	}
	argument := r.vm.NewObject()
	define(argument, "tenant", r.vm.ToValue(item.Tenant))
	define(argument, "type", r.vm.ToValue(item.Type))
	define(argument, "id", r.vm.ToValue(item.ID))
	define(argument, "fields", fields)
	returned, err := migrate(goja.Undefined(), argument)
	if err != nil {
		return Result{}, err
	}
	return out.result(returned)
}

// describe puts the file and line before an error.
func (r realm) describe(err error) string {
	var stack []goja.StackFrame
	text := "the script threw a value that cannot be shown"
	if e, ok := errors.AsType[*goja.InterruptedError](err); ok {
		stack, text = e.Stack(), fmt.Sprint(e.Value())
	} else if e, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		stack, text = e.Stack(), errStack.Error()
	} else if e, ok := errors.AsType[*goja.Exception](err); ok {
		stack = e.Stack()
		show, _ := goja.AssertFunction(r.vm.ToValue(func(goja.FunctionCall) goja.Value {
			text = e.Value().String() // its toString is script too
			return nil
		}))
		_, _ = show(goja.Undefined())
	} else {
		text = err.Error()
	}
	text = strings.ToValidUTF8(fmt.Sprintf("%.*s", maxMessage, text), "\uFFFD")
	for _, frame := range stack {
		if at := frame.Position(); at.Line > 0 && frame.SrcName() != "<eval>" {
			return fmt.Sprintf("%s:%d: %s", at.Filename, at.Line, text)
		}
	}
	return text
}
