// Prints the name of each request that the portal's code accepts.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"

	quorvyn "customer/quorvyn"
	standard "customer/standard"
	void "customer/void"
)

func main() {
	var requests []struct {
		Name, Format, Secret, Body string
		Headers                    map[string]string
	}
	encoded, _ := os.ReadFile("requests.json")
	if err := json.Unmarshal(encoded, &requests); err != nil {
		log.Fatal(err)
	}
	verify := map[string]func(http.Header, []byte, string) bool{"void": void.Verify, "quorvyn": quorvyn.Verify, "standard": standard.Verify}
	for _, r := range requests {
		header := http.Header{}
		for name, value := range r.Headers {
			header.Set(name, value)
		}
		if verify[r.Format](header, []byte(r.Body), r.Secret) {
			fmt.Println(r.Name)
		}
	}
}
