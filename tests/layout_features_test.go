package tests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/internal/testenv"
)

const (
	kernel      = "troupe/actors/session"
	featureList = kernel + "/internal/features"
)

// actorSources parses the source files under actors, by package.
func actorSources(t *testing.T) map[string][]*ast.File {
	t.Helper()
	sources := map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir(filepath.Join(testenv.Root(), "actors"), func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		folder, _ := filepath.Rel(testenv.Root(), filepath.Dir(name))
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		pkg := path.Join("troupe", filepath.ToSlash(folder))
		sources[pkg] = append(sources[pkg], file)
		return err
	}))
	return sources
}

func importsOf(files []*ast.File) (imports []string) {
	for _, file := range files {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			imports = append(imports, imported)
		}
	}
	return imports
}

// A feature is one folder and an entry in the list, so that it can be changed or removed alone.
func TestOnlyTheListKnowsTheFeatures(t *testing.T) {
	t.Parallel()
	sources := actorSources(t)
	features := slices.DeleteFunc(importsOf(sources[featureList]), func(pkg string) bool { return pkg == kernel+"/internal/feature" })
	require.NotEmpty(t, features)
	for pkg, files := range sources {
		for _, imported := range importsOf(files) {
			assert.False(t, pkg != featureList && slices.Contains(features, imported), "%s can't import the feature %s", pkg, imported)
			assert.False(t, pkg != kernel && imported == featureList, "only the kernel calls the features, so %s can't import their list", pkg)
		}
	}
	for _, file := range sources[kernel] {
		ast.Inspect(file, func(node ast.Node) bool {
			if name, ok := node.(*ast.Ident); ok {
				for _, feature := range features {
					word := strings.TrimSuffix(path.Base(feature), "s")
					assert.NotContains(t, strings.ToLower(name.Name), word, "the kernel names a feature")
				}
			}
			return true
		})
	}
}

// A type with very many methods is a package that has not been split off yet.
func TestNoTypeInActorsDoesEverything(t *testing.T) {
	t.Parallel()
	for pkg, files := range actorSources(t) {
		methods := map[string]int{}
		for _, file := range files {
			for _, declaration := range file.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv != nil {
					for node := range ast.Preorder(function.Recv.List[0].Type) {
						if receiver, ok := node.(*ast.Ident); ok {
							methods[receiver.Name]++
						}
					}
				}
			}
		}
		for receiver, count := range methods {
			assert.LessOrEqual(t, count, 60, "the methods of %s.%s", pkg, receiver)
		}
	}
}
