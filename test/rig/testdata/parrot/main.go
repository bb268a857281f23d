// Parrot is a program for the rig's own tests to run.
package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

func main() {
	switch os.Args[1] {
	case "env":
		fmt.Println(strings.Join(os.Environ(), "\n"))
	case "echo":
		_, _ = io.Copy(os.Stdout, os.Stdin)
		fmt.Fprint(os.Stderr, "done")
		os.Exit(3)
	case "wait":
		fmt.Fprintln(os.Stderr, os.Args[2])
		time.Sleep(time.Hour)
	}
}
