from hotel import root_agent

from teamport import TeamServer

if __name__ == "__main__":
    TeamServer(root_agent, wait=30).run()
