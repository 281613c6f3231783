// Command app is the program that package process is tested with. Its arguments are steps, each
// a name and one value, which it performs in order.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func main() {
	for args := os.Args[1:]; len(args) > 1; args = args[2:] {
		switch value := args[1]; args[0] {
		case "print":
			fmt.Println(value)
		case "show":
			dir, _ := os.Getwd()
			fmt.Println(map[string]string{"program": os.Args[0], "dir": dir}[value])
		case "race":
			race()
		case "exit":
			code, _ := strconv.Atoi(value)
			os.Exit(code)
		case "sleep":
			duration, _ := time.ParseDuration(value)
			time.Sleep(duration)
		case "await": // a file
			for _, err := os.Stat(value); err != nil; _, err = os.Stat(value) {
				time.Sleep(time.Millisecond)
			}
		case "on-term":
			onTerm(value)
		case "pid":
			fmt.Println(value, os.Getpid())
		case "child": // the value is the child's steps, separated by the character that it begins with
			child := exec.Command(os.Args[0], strings.Split(value[1:], value[:1])...)
			child.Stdout, child.Stderr = os.Stdout, os.Stderr
			if err := child.Start(); err != nil {
				log.Fatal(err)
			}
		case "leave":
			leave(value)
		case "serve":
			serve(value)
		default:
			log.Fatalf("unknown step %q", args[0])
		}
	}
}

// onTerm ignores SIGTERM, or prints farewell and exits with code 0.
func onTerm(farewell string) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	if farewell != "ignore" {
		go func() {
			<-signals
			fmt.Println(farewell)
			os.Exit(0)
		}()
	}
}

func serve(addr string) {
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/pid", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getpid()) })
	http.HandleFunc("/env/{name}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, os.Getenv(r.PathValue("name"))) })
	log.Fatal(http.ListenAndServe(addr, nil))
}

var counter int

func race() {
	done := make(chan bool)
	go func() { counter++; done <- true }()
	counter++
	<-done
}
