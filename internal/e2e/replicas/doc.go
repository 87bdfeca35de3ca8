// Package replicas tests several servers on one store, while the database and the servers fail.
package replicas
