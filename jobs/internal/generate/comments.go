package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strings"
)

// comments are doc comments by name: "Save" or "Save.IfMatch".
type comments map[string]string

func readComments(dir string) (comments, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	docs := comments{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
				docs.add(decl)
			}
		}
	}
	return docs, nil
}

func (c comments) add(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		spec := spec.(*ast.TypeSpec)
		c[spec.Name.Name] = decl.Doc.Text()
		if s, ok := spec.Type.(*ast.StructType); ok {
			for _, field := range s.Fields.List {
				for _, name := range field.Names {
					c[spec.Name.Name+"."+name.Name] = field.Doc.Text()
				}
			}
		}
	}
}

var goName = regexp.MustCompile(`\[?\b[A-Z]\w*\]?`)

// text returns a comment on one line, with Go's names replaced by those on the wire.
func (c comments) text(name string, wire map[string]string) string {
	return goName.ReplaceAllStringFunc(strings.Join(strings.Fields(c[name]), " "), func(word string) string {
		word = strings.Trim(word, "[]")
		if name, ok := wire[word]; ok {
			return "`" + name + "`"
		}
		return word
	})
}
