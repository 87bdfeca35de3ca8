package source

import (
	"os"
	"os/user"
	"strconv"
	"sync"
)

// User returns the account that runs this process. Under sudo it also says who asked, as in "ana as root".
var User = sync.OnceValue(func() string {
	name := "uid " + strconv.Itoa(os.Getuid()) // a container's user often has no name
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	if asker := os.Getenv("SUDO_USER"); asker != "" && asker != name {
		return asker + " as " + name
	}
	return name
})

// Host returns this machine's name, or "" if it has none.
func Host() string {
	name, _ := os.Hostname()
	return name
}
